# A narrow JCD that learns skew and blur in minutes on a CPU, from any stills or videos.
task: unroll
model: {name: jcd-residual, width: 8, blocks: 1, dense_blocks: 1, groups: 1}
data:
  patch: 64
  simulate: {size: [144, 192], readout: [0.3, 1], motion: [0, 0.1]}
losses: {charbonnier_colour: 10, variation: 0.1}
steps: 1500
batch_size: 4
precision: auto
optim:
  name: muon
  lr: 4e-3
  momentum: 0.95
  nesterov: true
  clip: 2
  schedule: {kind: linear, warmup: 40}
validate_every: 750
checkpoint_every: 250
