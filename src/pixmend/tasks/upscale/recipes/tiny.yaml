# Trains in seconds, to check that data and set-up work.
task: upscale
model: {width: 16, blocks: 1}
data: {patch: 48}
steps: 100
batch_size: 8
optim: {name: adam, lr: 2e-3}
validate_every: 50
checkpoint_every: 50
log_every: 10
