# Trains in seconds, to check that data and set-up work.
task: unroll
model: {name: jcd-residual, width: 4, blocks: 1, dense_blocks: 1, groups: 1}
data:
  patch: 32
  simulate: {size: [144, 192], motion: [0, 0.1]}
steps: 60
batch_size: 4
optim: {name: adam, lr: 2e-3}
validate_every: 60
checkpoint_every: 30
log_every: 10
