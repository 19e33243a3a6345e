summary: Brightens the clipped parts of a photo or panorama, and puts back a compact sun.
command: pixmend train hdr/gain --data DATA/hdr/train --out gain holdout=0
data: 30 Poly Haven panoramas at 1024x512, a fifth of the samples under procedural skies.
terms: The panoramas are CC0. The weights are MIT.
fails: The strength of a clipped sun is a guess, and can be off by several stops. It takes every camera's curve for sRGB, and invents no detail.
