summary: Brightens the clipped parts of a photo or panorama, and puts back a compact sun.
command: pixmend train hdr/gain --data $PIXMEND_TEST_DATA/data/hdr/train --out gain holdout=0
data: 30 Poly Haven panoramas at 1024x512, a third of the samples under procedural skies and lamps.
terms: The panoramas are CC0. The weights are MIT.
scores: On the eight test panoramas (clip), PU21-PSNR 31.92 dB and diffuse error 0.452; inverse sRGB has 27.47 and 0.585.
fails: >-
  Suns and lamps are guesses, often too weak by a few stops, and a window or softbox can get a false hot spot.
  It takes every camera's curve for sRGB, and invents no detail.
