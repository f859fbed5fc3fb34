/* The heads that an mma kernel is compiled for, and the choice among such kernels. */
#ifndef RC_GPU_KERNELS_MMA_HEADS_CUH
#define RC_GPU_KERNELS_MMA_HEADS_CUH

#include "gpu/kernels/problem.cuh"
#include "gpu/kernels/variants.cuh"

namespace RC_PLATFORM {

template <typename KeyWidth, typename ValueWidth, bool IS_GENERAL, bool IS_LISTED = false>
struct Heads {
    using K = KeyWidth;   /* of q and k */
    using V = ValueWidth; /* of v and out */
    static constexpr bool GENERAL = IS_GENERAL, LISTED = IS_LISTED;

    static bool takes(KernelKey kernel_key) {
        return K::takes(kernel_key.head_dim) && V::takes(kernel_key.v_head_dim) &&
               (GENERAL || !kernel_key.capped) && LISTED == kernel_key.listed;
    }
};

/* One size and no softcap, so that the main loop tests for neither. */
template <int DIM>
using Plain = Heads<Exactly<DIM>, Exactly<DIM>, false>;

/* Any sizes up to these, with or without a softcap. */
template <int DIM, int V_DIM = DIM>
using General = Heads<UpTo<DIM>, UpTo<V_DIM>, true>;

/* The same, for listed blocks. */
template <int DIM>
using Listed = Heads<UpTo<DIM>, UpTo<DIM>, true, true>;

struct Candidate : Variant<Problem> {
    bool (*takes)(KernelKey kernel_key);
    int tile_rows;
};

/* For either kind of block, some one must take every size on every GPU. */
inline Candidate first_that_fits(KernelKey kernel_key, const Chip &chip,
                                 std::initializer_list<Candidate> candidates) {
    for (const Candidate &candidate : candidates)
        if (candidate.takes(kernel_key) && candidate.shared_bytes <= chip.shared_limit)
            return candidate;
    return candidates.end()[-1];
}

} // namespace RC_PLATFORM

#endif
