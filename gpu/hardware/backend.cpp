#include "gpu/host/cluster.h"
#include "gpu/host/nccl_transport.h"

using namespace rc_cuda;

const rc_backend rc_backend_cuda = {"cuda", cluster_probe, cluster_takes, cluster_open};
const rc_backend rc_families_cuda[] = {{"cuda/mma", cluster_probe, cluster_takes, cluster_open}};
const rc_rendezvous rc_rendezvous_cuda = {count_gpus, nccl_make_id, cluster_join};
