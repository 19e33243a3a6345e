# A narrow LAFC that corrects the Laplace fill, for CPUs: about two minutes on one core.
task: inpaint
model: {name: lafc, width: 8, flows: 3, residual: true}
data: {size: [96, 168], validation_frames: 20}
losses: {smooth1: 0, smooth2: 0, census: 0, edge: 0.01}
steps: 600
precision: auto
batch_size: 4
optim:
  name: muon
  lr: 2e-3
  momentum: 0.95
  nesterov: true
  weight_decay: 0.02
  clip: 1
  schedule: {kind: linear, warmup: 50}
validate_every: 300
checkpoint_every: 300
log_every: 100
