summary: Enlarges clean and JPEG pictures 4 times.
scores: Set5 31.35 dB, Set14 28.08 dB; bicubic has 28.43 and 26.09.
fails: It invents no texture, leaves heavy noise and blur, and guesses at letters under about 7 pixels high. One-pixel patterns can take on a tint.
data: |
  84 photos of T91 (Yang et al.), 35 of Sun and Hays, Debian's wallpapers, Poly Haven panoramas, and drawn text and shapes.
  Targets for the photos are the results of DCTLSA (Zeng et al.).
terms: |
  The weights are MIT. The two photo sets are research data with no stated licence, the wallpapers are under CC BY,
  CC BY-SA or the GPL, the panoramas are CC0, and DCTLSA is Apache-2.0.
command: |
  python tools/upscale_corpus.py $PIXMEND_TEST_DATA/data corpus
  pixmend train upscale/fast --data corpus/taught --out x4 holdout=0.02
