# A narrow FGT without the critic, for CPUs: about ten minutes on one core.
task: inpaint
model: {width: 8, hidden: 64, blocks: 2, feed: 4}
data: {size: [96, 168], frames: 2, augment: true, validation_frames: 20}
losses: {valid: 0.5, adversarial: 0}
steps: 4000
batch_size: 4
precision: auto
optim:
  name: muon
  lr: 4e-3
  momentum: 0.95
  nesterov: true
  weight_decay: 0.02
  clip: 1
  schedule: {kind: linear, warmup: 50}
validate_every: 1000
checkpoint_every: 500
log_every: 100
