# Trains in seconds, to check that data and set-up work.
task: hdr
model: {name: gain, width: 12, hidden: 32, height: 128}
data: {points: 256, scale_chance: 0.1}
losses: {pu21: 1, diffuse: 1, glossy: 0.3, sun: 0.2}
steps: 100
batch_size: 4
optim: {name: adam, lr: 3e-3, clip: 1, schedule: {kind: linear, warmup: 10}}
validate_every: 50
checkpoint_every: 50
log_every: 10
