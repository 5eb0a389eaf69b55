# torchrun --standalone --nproc_per_node=2 -m monai.bundle run training \
#   --config_file "['configs/train.yaml','configs/multi_gpu_train.yaml']" --dataset_dir DATA --output_dir RUN
# The trainer finds the process group itself, and batch_size is per process. This gives each process its own
# GPU even where the caller, as MONAI Label does, has named one device for all.
device: $f'cuda:{torch.cuda.current_device()}' if torch.cuda.is_available() else 'cpu'
