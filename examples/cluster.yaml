# A Ray cluster with a node for the trainer and others for simulators. From Hoistway's folder, with
# the `cluster` extra and boto3 installed:
#
#   ray up examples/cluster.yaml
#   ray exec examples/cluster.yaml "hoistway-learn --address auto --placement-timeout-s 1200 \
#       --simulators 16 --aggregators 2 --trainer-resources CPU=4,GPU=1,learner=1 \
#       --replay-resources learner=1 --simulator-resources simulating=1 \
#       --run-dir /home/ray/results/first"
#
# The long timeout lets the simulators' nodes boot and install Hoistway. Fetch the run into runs/
# before you take the cluster down, since the head node's disk may go with it:
#
#   ray rsync-down examples/cluster.yaml /home/ray/results/ runs/
#   ray down examples/cluster.yaml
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

# Ray's default machine image has too old a Python, so Hoistway runs in Ray's own container.
docker:
  container_name: hoistway
  head_image: rayproject/ray:2.61.0-py311-gpu
  worker_image: rayproject/ray:2.61.0-py311-cpu
  # Ray removes the container when it stops, so runs are written to the machine's own disk.
  head_run_options: ["--volume=/home/ubuntu/results:/home/ray/results"]
initialization_commands:  # on the machine, before Docker would make this folder for root alone
  - mkdir -p /home/ubuntu/results

head_node_type: learner
available_node_types:
  learner:
    resources: {learner: 2}
    node_config:
      InstanceType: g5.4xlarge
      # Any image with Docker and a recent NVIDIA driver will do.
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-22.04/latest/ami-id
      BlockDeviceMappings: &disk [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 150}}]
  simulating:
    min_workers: 0
    max_workers: 2
    resources: {simulating: 8}
    node_config: {InstanceType: c7a.2xlarge, ImageId: *image, BlockDeviceMappings: *disk}

# Nodes share no disk, so each gets its own copy. All must have the same code.
file_mounts:
  ~/hoistway: .
rsync_exclude: [.git, .venv, runs]
setup_commands:
  - cd ~/hoistway && pip install --constraint constraints.txt ".[cluster]"
head_setup_commands:  # the autoscaler runs here, and starts the other nodes through boto3
  - cd ~/hoistway && pip install --constraint constraints.txt ".[cuda]" boto3
