#include "reference/problem/layout.h"
#include "reference/tests/check.h"
#include "reference/tests/random.h"

#include <inttypes.h>
#include <stdio.h>

static rc_case laid_out(const int64_t *lengths, int64_t sequences, int64_t ranks,
                        rc_layout_type layout, rc_uneven uneven) {
    rc_case c = rc_case_default(lengths, sequences);
    c.ranks = ranks;
    c.layout = layout;
    c.uneven = uneven;
    return c;
}

/* `expected` lists each rank's tokens, or with `counts` its number of rows, and then a bar. */
static void require_layout(rc_case c, bool counts, const char *expected) {
    rc_pool pool = {0};
    rc_error err;
    rc_layout layout;
    require_ok(rc_layout_make(&c, &pool, &layout, &err));
    char text[256] = "";
    FILE *stream = fmemopen(text, sizeof text, "w");
    for (const rc_shard *shard = layout.shards; shard < layout.shards + c.ranks; shard++) {
        for (int64_t row = 0; row < (counts ? 1 : shard->rows); row++)
            fprintf(stream, "%" PRId64 " ", counts ? shard->rows : shard->token[row]);
        fputs("|", stream);
    }
    fclose(stream);
    assert_string_equal(text, expected);
    rc_pool_free(&pool);
}

TEST(small_layouts_are_as_specified) {
    const int64_t five[] = {5}, two[] = {3, 2};
    require_layout(laid_out(five, 1, 2, RC_ZIGZAG, RC_PAD), false, "0 1 -1 -1 |2 3 4 -1 |");
    require_layout(laid_out(five, 1, 2, RC_ZIGZAG, RC_SPLIT), false, "0 1 4 |2 3 |");
    require_layout(laid_out(five, 1, 2, RC_ZIGZAG, RC_CHUNK), false, "0 1 |2 3 4 |");
    require_layout(laid_out(five, 1, 4, RC_CONTIGUOUS, RC_CHUNK), false, "0 1 |2 3 |4 ||");
    require_layout(laid_out(five, 1, 3, RC_STRIPED, RC_PAD), false, "0 3 |1 4 |2 -1 |");
    require_layout(laid_out(five, 1, 3, RC_STRIPED, RC_CHUNK), false, "0 3 |1 4 |2 |");
    rc_case packed = laid_out(two, 2, 2, RC_CONTIGUOUS, RC_PAD);
    require_layout(packed, false, "0 1 3 |2 -1 4 |");
    packed.scope = RC_PER_STREAM;
    require_layout(packed, false, "0 1 2 |3 4 -1 |");
}

TEST(ulysses_and_stated_padding_are_as_specified) {
    const int64_t seven[] = {7}, two[] = {1, 4}, padded[] = {4, 6};
    rc_case c = laid_out(seven, 1, 4, RC_ZIGZAG, RC_PAD);
    c.ulysses = 2;
    require_layout(c, false, "0 1 |6 -1 |2 3 |4 5 |");
    c.layout = RC_STRIPED;
    require_layout(c, false, "0 2 |4 6 |1 3 |5 -1 |");
    c = laid_out(seven, 1, 6, RC_CONTIGUOUS, RC_SPLIT);
    c.ulysses = 3;
    require_layout(c, false, "0 1 |2 |3 |4 |5 |6 |");
    c = laid_out(two, 2, 2, RC_CONTIGUOUS, RC_PAD);
    c.padded_lengths = padded;
    require_layout(c, false, "0 -1 1 2 3 |-1 -1 4 -1 -1 |");
    c.padded_lengths = NULL;
    c.pad_to_multiple_of = 3;
    require_layout(c, false, "0 -1 -1 1 2 3 |-1 -1 -1 4 -1 -1 |");
}

TEST(the_reported_lengths_give_the_reported_shards) {
    const int64_t zigzag[] = {2999}, colossal[] = {1775}, megatron[] = {50341};
    require_layout(laid_out(zigzag, 1, 4, RC_CONTIGUOUS, RC_CHUNK), true, "750 |750 |750 |749 |");
    require_layout(laid_out(zigzag, 1, 4, RC_ZIGZAG, RC_CHUNK), true, "749 |750 |750 |750 |");
    require_layout(laid_out(colossal, 1, 2, RC_CONTIGUOUS, RC_PAD), true, "888 |888 |");
    require_layout(laid_out(megatron, 1, 4, RC_CONTIGUOUS, RC_CHUNK), true,
                   "12586 |12586 |12586 |12583 |");
    require_layout(laid_out(megatron, 1, 4, RC_CONTIGUOUS, RC_SPLIT), true,
                   "12586 |12585 |12585 |12585 |");
}

/* Each row of the shard rises, and lies in the sequence that the offsets give it. */
static void check_shard(const rc_case *c, const rc_shard *shard, int *holders) {
    int64_t offsets[MOST_SEQUENCES + 1], previous = -1, start = 0;
    rc_layout_offsets(c, shard->rank, offsets);
    assert_int_equal(offsets[c->sequences], shard->rows);
    for (int64_t s = 0; s < c->sequences; start += c->lengths[s++])
        for (int64_t row = offsets[s]; row < offsets[s + 1]; row++) {
            int64_t token = shard->token[row];
            if (token == RC_PADDING) {
                assert_int_equal(c->uneven, RC_PAD);
                previous = start + c->lengths[s] - 1;
                continue;
            }
            assert_true(token > previous && token >= start && token < start + c->lengths[s]);
            holders[previous = token]++;
        }
}

TEST(every_layout_is_a_partition) {
    for (int64_t seed = 0; seed < 5000; seed++) {
        case_lists lists;
        int64_t rows = 0;
        test_random random = random_from(seed);
        rc_case c = random_wide_case(&random, 70, &lists);
        c.ranks *= seed % 10 == 0 && !c.padded_lengths ? random_between(&random, 2, 30) : 1;
        rc_pool pool = {0};
        rc_error err;
        rc_layout layout;
        require_ok(rc_layout_make(&c, &pool, &layout, &err));
        int *holders = rc_pool_zeros(&pool, rc_case_tokens(&c), sizeof *holders);
        for (int64_t rank = 0; rank < c.ranks; rank++) {
            check_shard(&c, &layout.shards[rank], holders);
            rows += layout.shards[rank].rows;
            assert_true(c.uneven != RC_PAD || c.layout == RC_OWN ||
                        (c.padded_lengths && c.ulysses > 1) ||
                        layout.shards[rank].rows == layout.shards[0].rows);
        }
        assert_int_equal(rows, rc_case_rows(&c));
        for (int64_t token = 0; token < rc_case_tokens(&c); token++)
            assert_int_equal(holders[token], 1);
        rc_pool_free(&pool);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_layouts_are_as_specified),
        cmocka_unit_test(ulysses_and_stated_padding_are_as_specified),
        cmocka_unit_test(the_reported_lengths_give_the_reported_shards),
        cmocka_unit_test(every_layout_is_a_partition),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
