summary: Enlarges clean and JPEG pictures 3 times.
scores: Set5 33.60 dB, Set14 29.79 dB; bicubic has 30.40 and 27.63.
fails: It invents no texture, leaves heavy noise and blur, and guesses at letters under about 7 pixels high. One-pixel patterns can take on a tint.
data: |
  84 photos of T91 (Yang et al.), 35 of Sun and Hays, Debian's wallpapers, Poly Haven panoramas, and drawn text and shapes.
  It starts from upscale/x4.
terms: |
  The weights are MIT. The two photo sets are research data with no stated licence, the wallpapers are under CC BY,
  CC BY-SA or the GPL, the panoramas are CC0, and DCTLSA is Apache-2.0.
command: |
  python tools/upscale_corpus.py $PIXMEND_TEST_DATA/data corpus
  pixmend train upscale/fast --data corpus/real --out x3 --init upscale/x4 model.scale=3 data.patch=96 steps=2000 optim.lr=2e-3
