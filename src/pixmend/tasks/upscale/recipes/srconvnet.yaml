# SRConvNet with its published settings, for DIV2K on GPUs.
task: upscale
model: {name: srconvnet, scale: 4, width: 64, blocks: 8, heads: 8, kernels: 16}
data: {patch: 256}
losses: {l1: 1}
loss_range: 255
steps: 250000 # 1,000 epochs of 250 steps
batch_size: 128
workers: 4
optim:
  name: adam
  lr: 2e-4
  schedule: {kind: multi_step, milestones: [125000, 200000, 225000, 237500], gamma: 0.5}
validate_every: 250
checkpoint_every: 250
log_every: 100
