# The recipe of the built-in models: clean and JPEG inputs, a quarter of an hour on a CPU.
task: upscale
model: {width: 32, blocks: 4}
data:
  patch: 128
  damage: {share: 0.2, blur_chance: 0.1, blur: [0.1, 0.5], resample_chance: 0.2, noise_chance: 0.1, noise: [1, 5], jpeg_chance: 0.9, jpeg: [45, 95]}
steps: 14000
batch_size: 16
precision: auto
optim:
  name: muon
  lr: 5e-3
  momentum: 0.95
  nesterov: true
  weight_decay: 0.02
  clip: 1
  schedule: {kind: linear, warmup: 100}
validate_every: 2000
checkpoint_every: 1000
log_every: 200
