# The recipe of the built-in model: about 13 minutes on one core.
task: hdr
model: {name: gain, width: 24, hidden: 64, height: 512, dropout: 0.1}
data:
  points: 2048
  scale_chance: 0.12
  sky_chance: 0.22
  lamp_chance: 0.12
  mix_chance: 0.4
  camera: {spread: 1, curve_chance: 0.15, jpeg_chance: 0.2}
losses: {pu21: 1, diffuse: 1.5, glossy: 0.25, sun: 0.12}
steps: 4000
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
validate_every: 1000
checkpoint_every: 1000
log_every: 100
