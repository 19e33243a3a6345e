# A small FGT with its critic, which trains in seconds, to check that data and set-up work.
task: inpaint
model: {width: 4, hidden: 16, blocks: 1, feed: 2}
critic: {width: 4, optim: {lr: 1e-3}}
data: {size: [48, 80], frames: 3, validation_frames: 8}
steps: 60
batch_size: 2
optim: {name: adam, lr: 2e-3}
validate_every: 30
checkpoint_every: 30
log_every: 10
