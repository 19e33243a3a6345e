summary: Depth of 360° photos of interiors, in metres.
command: |
  pixmend rooms -o rooms --count 4000 --photos $PIXMEND_TEST_DATA/data/hdr/train
  pixmend rooms -o val --count 60 --seed 1 --photos $PIXMEND_TEST_DATA/data/hdr/train
  pixmend train depth/indoor --data rooms --val val --out indoor
data: >-
  4,000 rendered rooms, and no real depth. Their textures are procedural, or crops of the package's sample photos
  and of 30 Poly Haven panoramas. The encoder starts from timm's convnext_atto.d2_in1k, which `train` fetches.
  The first 252 of the 2,800 steps had a slightly different learning rate from the recipe's.
terms: >-
  The photos are CC0 or public domain. timm's encoder is Apache-2.0 and was trained on ImageNet-1k.
  Our changes to the weights are MIT.
fails: >-
  It is for interiors: it takes the sky for a ceiling and a street for a room. The camera should be level.
  Scale assumes a lens about 1.4 m above the floor, unless --camera-height is given.
  Mirrors and windows come out as flat surfaces, and thin things such as chair legs are often missed.
scores: Median-aligned AbsRel 0.065 and δ₁ 0.943 on three indoor panoramas, where a blind guess has 0.245 and 0.522.
