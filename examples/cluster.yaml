# A Ray cluster with a node for the trainer and others for simulators. From Hoistway's folder:
#
#   ray up examples/cluster.yaml
#   ray exec examples/cluster.yaml 'hoistway-learn --address auto --simulators 16 --aggregators 2
#       --trainer-resources CPU=4,GPU=1,learner=1 --replay-resources learner=1
#       --simulator-resources simulating=1'
#
# It is checked against Ray's schema, and has not been launched. Set the region and the machine
# types to your own, and keep Ray's ports closed to all but the cluster.
cluster_name: hoistway
max_workers: 2
provider:
  type: aws
  region: eu-west-1
auth:
  ssh_user: ubuntu

head_node_type: learner
available_node_types:
  learner:
    resources: {learner: 2}
    node_config: {InstanceType: g5.4xlarge}
  simulating:
    min_workers: 0
    max_workers: 2
    resources: {simulating: 8}
    node_config: {InstanceType: c7a.2xlarge}

# Nodes share no disk, so each gets its own copy. They need Python 3.11 or later.
file_mounts:
  ~/hoistway: .
rsync_exclude: [.git, .venv, runs]
setup_commands:
  - cd ~/hoistway && pip install --constraint constraints.txt ".[cluster]"
head_setup_commands:
  - cd ~/hoistway && pip install --constraint constraints.txt ".[cuda]"
