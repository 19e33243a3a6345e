# The recipe of the built-in model, for the rooms of `pixmend rooms`: about 25 minutes on one core.
task: depth
model: {name: roomnet, encoder: convnext_atto.d2_in1k, pretrained: true, height: 160, width: 160}
data:
  max_depth: 20
  ramp: [96, 96, 128, 128, 160]
  augment: {roll: 1, jitter: 0.25, camera: 0.9, stretch: 1.25, tilt: 1}
losses: {log: 1, slope: 1}
steps: 2800
batch_size: 12
precision: auto
optim:
  name: muon
  lr: 2.5e-3
  momentum: 0.95
  nesterov: true
  weight_decay: 0.03
  clip: 1
  groups: [{match: "encoder.*", lr_scale: 0.25, weight_decay: 0}]
  schedule: {kind: linear, warmup: 60}
validate_every: 700
checkpoint_every: 200
log_every: 50
