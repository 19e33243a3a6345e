# SR-iTMO with its published settings, for GPUs.
task: hdr
model: {name: sritmo, width: 64, hidden: 256, blocks: 16}
data: {patch: 128, points: 16384, scale: [1, 4]}
losses: {ldr: 1, simse: 1, anchor: 0.1}
steps: 62500 # 100 epochs of 20 crops from each of 1,000 panoramas
batch_size: 32
workers: 8
optim:
  name: adam
  lr: 7e-5
  schedule: {kind: exponential, gamma: 0.1, every: 1250000} # 2,000 epochs
holdout: 0.1
validate_every: 3125 # 5 epochs
checkpoint_every: 3125
log_every: 100
