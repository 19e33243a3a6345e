# FGT with its published settings, for YouTube-VOS on GPUs. Train inpaint/lafc-single first.
task: inpaint
model: {name: fgt, width: 64, hidden: 512, blocks: 4, feed: 40}
flow_model: runs/lafc-single
data: {size: [240, 432], frames: 5}
losses: {hole: 1, valid: 1, adversarial: 0.01}
steps: 500000
batch_size: 2 # for each GPU
workers: 4
optim:
  name: adam
  lr: 1e-4
  schedule: {kind: multi_step, milestones: [300000], gamma: 0.1}
critic:
  width: 32
  optim:
    name: adam
    lr: 1e-4
    schedule: {kind: multi_step, milestones: [300000], gamma: 0.1}
holdout: 0.003
validate_every: 5000
checkpoint_every: 1000
log_every: 100
