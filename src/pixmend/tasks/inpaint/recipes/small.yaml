# A narrow FGT without the critic, for CPUs: about four minutes on one core.
task: inpaint
model: {width: 8, hidden: 64, blocks: 2, feed: 4}
data: {size: [72, 128], frames: 2, augment: true, validation_frames: 20}
losses: {valid: 0.5, adversarial: 0}
steps: 1600
batch_size: 4
optim:
  name: muon
  lr: 4e-3
  momentum: 0.95
  nesterov: true
  weight_decay: 0.02
  clip: 1
  schedule: {kind: linear, warmup: 50}
validate_every: 800
checkpoint_every: 400
log_every: 100
