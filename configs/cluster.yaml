# Three machines of your own, for Ray's cluster launcher: ray up configs/cluster.yaml
# Then, on the head: anytime-mpe solve MODEL --ray auto
# Fill in the addresses, the user and the wheel. See docs/cluster.md.
cluster_name: anytime-mpe

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]

auth:
  ssh_user: ubuntu
auth_mode: token # the launcher copies your ~/.ray/auth_token to every node

# Every node needs the same build of this package, and the same Python down to the patch number.
file_mounts:
  ~/anytime-mpe/dist: dist
setup_commands:
  - python3 -m venv ~/anytime-mpe/venv
  - ~/anytime-mpe/venv/bin/pip install ~/anytime-mpe/dist/*.whl
  # Compile the kernels now, and not when the first engine starts.
  - ~/anytime-mpe/venv/bin/python -c "import anytime_mpe; anytime_mpe.Engine(1).close()"

head_start_ray_commands:
  - >-
    ~/anytime-mpe/venv/bin/ray start --head --port=6379 --include-dashboard=false
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ~/anytime-mpe/venv/bin/ray start --address=$RAY_HEAD_IP:6379
