# The recipe of the built-in model: about ten minutes on one core.
task: hdr
model: {name: gain, width: 24, hidden: 64, height: 512, dropout: 0.1}
data:
  points: 2048
  scale_chance: 0.12
  sky_chance: 0.2
  mix_chance: 0.4
  camera: {spread: 1, curve_chance: 0.15, jpeg_chance: 0.2}
losses: {pu21: 1, diffuse: 1, glossy: 0.25, sun: 0.12}
steps: 2800
batch_size: 8
precision: auto
ema: 0.99
optim:
  name: muon
  lr: 4e-3
  momentum: 0.95
  nesterov: true
  weight_decay: 0.05
  clip: 1
  schedule: {kind: linear, warmup: 40}
holdout: 0.2
validate_every: 700
checkpoint_every: 700
log_every: 100
