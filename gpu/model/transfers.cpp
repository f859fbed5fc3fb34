#include "gpu/model/transfers.h"

#include "gpu/model/text.h"

#include <cstring>

namespace rc_model {
namespace {

std::string describe(const Comm &comm, const End &end) {
    return text("rank ", comm.rank, end.sends ? "'s send of " : "'s receive of ", end.bytes,
                end.sends ? " bytes to rank " : " bytes from rank ", end.peer);
}

/* Meets the oldest end that waits for this one, or else waits in turn. */
void offer(Machine &m, const Operation &operation, const Comm &comm,
           const std::shared_ptr<End> &end) {
    end->data = m.use(operation, end->address, end->bytes, !end->sends);
    int from = end->sends ? comm.rank : end->peer, to = end->sends ? end->peer : comm.rank;
    auto &unmet = comm.clique->unmet[{from, to, end->collective}];
    if (unmet.empty() || unmet.front()->sends == end->sends)
        return unmet.push_back(end);
    End &other = *unmet.front();
    if (other.bytes != end->bytes)
        m.refuse(text("sizes differ: ", describe(comm, *end), " meets one of ", other.bytes));
    if (!m.status())
        memcpy(end->sends ? other.data : end->data, end->sends ? end->data : other.data,
               end->bytes);
    other.met = end->met = true;
    unmet.pop_front();
}

bool is_gone(const Clique &clique, int rank) {
    std::shared_ptr<Comm> comm = clique.members[rank].lock();
    return !comm || comm->gone;
}

/* A group's ends on one communicator, which all progress independently. */
struct Exchange {
    Machine &machine;
    std::shared_ptr<Comm> comm;
    std::vector<std::shared_ptr<End>> ends;

    bool operator()(const Operation &operation) const {
        if (comm->gone)
            return true;
        bool all_met = true;
        for (const std::shared_ptr<End> &end : ends) {
            bool peer_is_gone = is_gone(*comm->clique, end->peer);
            if (!end->data && !peer_is_gone)
                offer(machine, operation, *comm, end);
            if (end->met)
                continue;
            all_met = false;
            comm->lost_peer |= peer_is_gone;
            bool local =
                !peer_is_gone && comm->clique->members[end->peer].lock()->process == comm->process;
            machine.waiting.push_back({describe(*comm, *end) + " has no partner", local});
        }
        return all_met || machine.status();
    }
};

} // namespace

void enqueue_transfers(Machine &machine, const std::shared_ptr<Comm> &comm) {
    Exchange exchange = {machine, comm, {}};
    for (const End &end : comm->posted)
        exchange.ends.push_back(std::make_shared<End>(end));
    comm->posted.clear();
    machine.enqueue(*comm->stream, "an NCCL transfer", exchange);
}

} // namespace rc_model
