# A useful small model in under a minute on a CPU.
task: upscale
model: {width: 32, blocks: 3}
data: {patch: 128}
steps: 1200
batch_size: 8
precision: auto
optim:
  name: muon
  lr: 6e-3
  momentum: 0.95
  nesterov: true
  schedule: {kind: linear, warmup: 40}
validate_every: 600
checkpoint_every: 600
