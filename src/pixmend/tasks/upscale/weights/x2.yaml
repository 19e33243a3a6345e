summary: Enlarges clean and JPEG photos 2 times.
command: pixmend train upscale/fast --data DATA/sr/train --out x2 'data.exclude=[bsds_*]' --init x4 model.scale=2 data.patch=64 steps=600
data: 84 pictures of T91 (Yang et al.) and 35 of Sun and Hays.
terms: The pictures are research sets with no stated licence. The weights are MIT.
fails: It invents no detail, and is not made for heavy noise or blur.
