summary: Enlarges clean and JPEG photos 4 times.
command: pixmend train upscale/fast --data DATA/sr/train --out x4 'data.exclude=[bsds_*]' steps=2500
data: 84 pictures of T91 (Yang et al.) and 35 of Sun and Hays.
terms: The pictures are research sets with no stated licence. The weights are MIT.
fails: It invents no detail, and is not made for heavy noise or blur.
