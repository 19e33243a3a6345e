# Trains in seconds, to check that data and set-up work. It downloads nothing.
task: depth
model: {name: roomnet, encoder: test_convnext, height: 64, width: 64}
losses: {log: 1, slope: 1}
steps: 100
batch_size: 8
optim: {name: adam, lr: 2e-3, clip: 1, schedule: {kind: linear, warmup: 10}}
validate_every: 50
checkpoint_every: 50
log_every: 10
