/* A block's named barriers and mbarriers. One lane calls these for its whole warp. */
#ifndef RC_GPU_MODEL_BARRIERS_H
#define RC_GPU_MODEL_BARRIERS_H

#include "gpu/model/knowledge.h"
#include "gpu/model/random.h"
#include "gpu/model/site.h"

#include <string>

namespace rc_model {

class NamedBarriers {
    struct Barrier {
        int threads;
        uint32_t arrived, waiting; /* a bit for each warp */
        Site site;
        Knowledge gathered;
    };
    Barrier barriers[16];

  public:
    void reset();

    /* Barrier 0 is the whole block's, which all warps must reach at one site. */
    void arrive(int name, int threads, bool waits, Site site);
};

class MBarriers {
    struct Barrier {
        Shared at;
        int maker;
        uint32_t made; /* the maker's tick */
        int arrivals, pending;
        int64_t bytes;               /* expected, less those that have landed */
        uint32_t phase, last_loaded; /* the second counts phases to the last that had a load */
        Knowledge gathered, released;
    };
    struct Load {
        int barrier, bytes;
        uint32_t phase;
    };
    std::vector<Barrier> barriers;
    std::vector<Load> loads; /* in flight */

    int find(Shared at, Site site) const;
    void end_phase_if_due(int index);

  public:
    /* The bytes are known to have landed once `phases` of this barrier's have ended. */
    struct Landing {
        int barrier;
        uint32_t phases;
    };

    void reset();
    void init(Shared at, int arrivals, Site site);
    void arrive(Shared at, int count, int bytes, Site site);
    void wait(Shared at, uint32_t parity, Site site);
    Landing start_load(Shared at, int bytes, Site site);

    bool has_loads() const {
        return !loads.empty();
    }

    bool all_loads_seen(const Knowledge &knows) const;

    /* For the scheduler. Returns what is wrong, or nothing. */
    std::string land_a_load(Random &random);
};

} // namespace rc_model

#endif
