# LAFC on one flow with its published settings, for YouTube-VOS on GPUs.
task: inpaint
model: {name: lafc, width: 48, flows: 1, size: [256, 432]}
data: {size: [256, 256]}
losses: {hole: 1, valid: 1, smooth1: 1, smooth2: 1, census: 0.01, edge: 1}
steps: 280000
batch_size: 4 # for each GPU
workers: 4
optim:
  name: adam
  lr: 1e-4
  schedule: {kind: step, every: 120000, gamma: 0.1}
holdout: 0.003
validate_every: 5000
checkpoint_every: 1000
log_every: 100
