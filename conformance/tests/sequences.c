#include "conformance/tests/user_file.h"
#include "reference/base/integer.h"
#include "reference/tests/check.h"
#include "reference/tests/random.h"

#include <inttypes.h>

enum { MOST_PLACES = 96 };

/* A letter for each row: its sequence, counted from 'a' without the empty ones, or '.'. */
static void draw(const rc_sequences *s, const int64_t *lengths, char picture[MOST_PLACES + 1]) {
    char letter = 'a' - 1;
    int64_t left = 0, place = 0;
    for (; place < rc_sequences_places(s); place++) {
        picture[place] = '.';
        if (!rc_sequences_has_token(s, place))
            continue;
        for (letter = (char)(letter + (left == 0)); left == 0;)
            left = *lengths++;
        picture[place] = letter;
        left--;
    }
    picture[place] = '\0';
}

static void require_rows(user_call call, const char *of_q, const char *of_k) {
    rc_pool pool = {0};
    rc_error err;
    rc_user_tensors user;
    char picture[MOST_PLACES + 1];
    require(read_call(call, &pool, &user, &err) == RC_OK, "%s: %s", call.in, err.message);
    draw(&user.queries, user.c.lengths, picture);
    require(strcmp(picture, of_q) == 0, "q is %s, not %s: %s", picture, of_q, call.in);
    draw(&user.keys, rc_case_of_keys(&user.c).lengths, picture);
    require(strcmp(picture, of_k) == 0, "k is %s, not %s: %s", picture, of_k, call.in);
    rc_pool_free(&pool);
}

#define PACKED QKV("[6,1,2]")
#define ONE QKV("[1,6,1,2]")
#define TWO QKV("[2,4,1,2]")

TEST(each_convention_is_read) {
    static const char *const cases[][2] = {
        /* Hugging Face: the flattening collator, RoBERTa's start, and a document cut by packing */
        {ONE "position_ids I64 [1,6] 0 1 0 0 1 2; seq_idx I32 [1,6] 0 0 1 2 2 2;"
             "cu_seq_lens_q I32 [4] 0 2 3 6; cu_seq_lens_k I32 [4] 0 2 3 6; max_length_q I64 [] 3;"
             "input_ids I64 [1,6]; labels I64 [1,6]",
         "aabccc"},
        {PACKED "position_ids I64 [1,6] 2 3 4 2 3 4", "aaabbb"},
        {PACKED "position_ids U8 [6] 200 201 0 1 2 3", "aabbbb"},
        {TWO "position_ids I64 [1,4] 7 8 9 10", "aaaabbbb"},
        {TWO "position_ids I16 [4] 0 1 0 1", "aabbccdd"},
        /* its left padding, as new and old releases number it */
        {TWO "attention_mask I64 [2,4] 0 0 1 1 1 1 1 1; position_ids I64 [2,4] 0 0 0 1 0 1 2 3",
         "..aabbbb"},
        {TWO "attention_mask I64 [2,4] 0 0 1 1 1 1 1 1; position_ids I64 [2,4] 1 1 0 1 0 1 0 1",
         "..aabbcc"},
        {TWO "attention_mask BOOL [2,4] 0 1 1 1 1 1 0 0; position_ids I64 [1,4] 0 1 2 3",
         ".aaabb.."},
        {PACKED "attention_mask I64 [2,4] 0 0 1 1 1 1 1 1; cu_seqlens I32 [3] 0 2 6", "aabbbb"},
        /* Megatron, NeMo and TransformerEngine */
        {PACKED "cu_seqlens I32 [3] 0 2 6; position_ids I64 [1,6] 0 1 2 3 4 5", "aabbbb"},
        {PACKED "cu_seqlens I32 [1,5] 0 2 6 -1 -1", "aabbbb"},
        {PACKED "cu_seqlens I32 [5] 0 2 6 6 6; seqlens I64 [2] 2 4", "aabbbb"},
        {PACKED "cu_seqlens_q I32 [3] 0 1 4; cu_seqlens_kv I32 [3] 0 1 4;"
                "cu_seqlens_q_padded I32 [3] 0 2 6; cu_seqlens_kv_padded I32 [3] 0 2 6;"
                "position_ids I64 [6] 0 1 0 1 2 3",
         "a.bbb."},
        {TWO "cu_seqlens I32 [2,3] 0 1 4 0 3 -1", "abbbccc."},
        {TWO "seqlens I32 [2,2] 1 2 4 -1", "abb.cccc"},
        {TWO "seqlens U16 [2] 3 1", "aaa.b..."},
        /* JAX and MaxText */
        {TWO "segment_ids I32 [2,4] 1 1 2 0 1 0 2 2", "aab.c.dd"},
        {TWO "decoder_segment_ids I32 [2,4] 1 1 0 0 0 0 0 0", "aa......"},
        {TWO "segment_ids I32 [2,4] 0 0 1 1 0 0 0 0", "aabbcccc"},
        {TWO "segment_ids I32 [2,4] 0 0 0 0 1 1 1 1", "aaaabbbb"},
        {ONE "segment_ids I32 [1,6] 9 9 0 0 4 4", "aabbcc"},
        {ONE "segment_ids I32 [1,6] -1 0 0 1 -1 -1", ".aab.."},
        {ONE "segment_ids I32 [1,6] 0 0 1 1 2 0; seqlens I32 [2] 2 1", "..aab."},
        {ONE "segment_ids I32 [1,6] 1 1 2 2 0 0; cu_seqlens I32 [4] 0 2 4 6", "aabbcc"},
        {ONE "segment_ids I32 [1,6] 1 1 2 2 0 0; position_ids I32 [1,6] 0 1 0 1 0 0", "aabb.."},
    };
    for (int i = 0; i < RC_COUNT(cases); i++)
        require_rows((user_call){.in = cases[i][0]}, cases[i][1], cases[i][1]);
    require_rows((user_call){ONE "attention_mask I64 [1,6] 1 1 2 2 2 0",
                             .names = "segment_ids=attention_mask"},
                 "aabbb.", "aabbb.");
}

TEST(keys_may_be_a_cache) {
    require_rows((user_call){.in = QKV_OF("[3,1,2]", "[6,1,2]") "cu_seqlens_q I32 [4] 0 1 2 3;"
                                                                "seqlens_k I32 [3] 2 3 1;"
                                                                "position_ids I64 [3] 1 2 0"},
                 "abc", "aabbbc");
    const char *decode = QKV_OF("[2,2,1,2]", "[2,4,1,2]") "seqlens I32 [2] 2 1";
    require_refusal((user_call){.in = decode}, "--names seqlens_k=seqlens");
    require_rows((user_call){decode, .names = "seqlens_k=seqlens"}, "aabb", "aa..b...");
}

TEST(what_is_unclear_or_at_odds_is_refused_with_its_cause) {
    static const char *const cases[][2] = {
        {PACKED "cu_seqlens I32 [3] 0 2 6; position_ids I64 [6] 0 1 2 0 1 2",
         "position_ids differs from cu_seqlens: only cu_seqlens ends a sequence after 2 tokens"},
        {PACKED "cu_seqlens I32 [4] 0 2 4 6; position_ids I64 [6] 0 1 0 1 2 3", "after 4 tokens"},
        {PACKED "cu_seqlens I32 [2] 0 6; segment_ids I64 [6] 1 1 1 2 2 2", "only segment_ids ends"},
        {PACKED "cu_seqlens I32 [3] 0 2 6; seqlens I32 [2] 2 3", "seqlens differs from cu_seqlens"},
        {PACKED "segment_ids I64 [6] 1 1 2 2 2 2; position_ids I64 [6] 0 1 2 0 1 2",
         "--ignore position_ids"},
        {PACKED "cu_seq_lens_k I32 [3] 0 2 6; position_ids I64 [6] 0 1 2 0 1 2", "cu_seq_lens_k"},
        {PACKED "position_ids I64 [6] 0 1 2 9 10 11", "goes from 2 to 9 at row 3"},
        {PACKED "position_ids I64 [6] 1 1 0 1 2 3", "goes from 1 to 1"},
        {PACKED "position_ids I64 [6] -1 -1 0 1 2 3", "holds -1 in sample 0"},
        {PACKED "position_ids I64 [6] 0 0 0 0 0 1", "may be padding"},
        {PACKED "position_ids I64 [6] 0 1 0 0 0 0", "may be padding"},
        {PACKED "position_ids I64 [3,1,6]", "position_ids has shape [3, 1, 6]"},
        {PACKED "segment_ids I64 [6] 7 7 0 0 9 9", "may be padding or a document"},
        {PACKED "segment_ids I64 [2,3]", "segment_ids has shape [2, 3]"},
        {PACKED "position_ids F32 [6] 0 0.5", "holds 0.5"},
        {PACKED "segment_ids I64 [6] 9007199254740992 9007199254740993", "below 2^53"},
        {PACKED "segment_ids I64 [6] 1 1 2 2 1 1", "id 1 of segment_ids comes back"},
        {PACKED "segment_ids I64 [6] 1 1 0 1 2 2", "id 1 of segment_ids comes back"},
        {PACKED "segment_ids I64 [6] 0 1 1 2 2 0", "padding or the first document"},
        {TWO "segment_ids I64 [2,4] 0 0 1 1 1 1 1 1", "padding or the first document"},
        {ONE "segment_ids I64 [6] 1 1 1 1 1 -1; attention_mask BOOL [1,6] 1 1 1 1 1 1",
         "and attention_mask does not"},
        {ONE "segment_ids I64 [6] 1 1 1 1 -1 -1; seqlens I32 [1] 5", "has 4 by segment_ids"},
        {TWO "seqlens I32 [2] 2 4; position_ids I64 [2,4] 0 0 0 1 0 1 2 3", "differs from seqlens"},
        {TWO "seqlens I32 [2,2] 1 1 2 2; attention_mask BOOL [2,4] 1 1 1 1 1 1 0 0", "of sample 0"},
        {TWO "cu_seqlens I32 [1,3] 0 1 4", "must have the shape"},
        {PACKED "seqlens I32 [3] 2 -1 4", "seqlens[1] is -1"},
        {PACKED "cu_seqlens I32 [2] 0 -1", "holds no sequence"},
        {PACKED "cu_seqlens_q_padded I32 [3] 0 2 6", "needs as many real lengths"},
        {PACKED "cu_seqlens I32 [3] 0 3 4; cu_seqlens_padded I32 [3] 0 2 6", "only 2 rows"},
        {PACKED "cu_seqlens I32 [3] 0 1 4; cu_seqlens_padded I32 [3] 0 4 8", "covers 8 rows"},
        {ONE "seqlens I32 [2] 1 3; cu_seqlens_padded I32 [3] 0 2 6;"
             "attention_mask BOOL [1,6] 1 1 1 1",
         "differ on which rows are padding"},
        {PACKED "attention_mask I64 [2,3] 1 1 1 1 1 1; cu_seqlens I32 [3] 0 2 6", "run past"},
        {ONE "attention_mask I64 [1,6] 1 1 2 2", "--names segment_ids=attention_mask"},
        {PACKED "token I64 [6] 0 1 2 9 10 11", "row 3 is token 9"},
    };
    for (int i = 0; i < RC_COUNT(cases); i++)
        require_refusal((user_call){.in = cases[i][0]}, cases[i][1]);
    require_refusal(
        (user_call){PACKED "position_ids I64 [6] 0 1 2 0 1 2", .keys = "{\"lengths\": [6]}"},
        "position_ids differs from lengths");
}

TEST(a_reading_that_rests_on_a_convention_is_said) {
    require_taken((user_call){.in = PACKED "segment_ids I32 [6] 1 1 2"}, "as padding, in 3 rows");
    require_taken((user_call){.in = PACKED "segment_ids I32 [6] 0 0 1 1 1 1"}, "as a document");
    require_taken((user_call){.in = PACKED "position_ids I32 [6] 0 1 2 3 0 0"}, "of one token");
    require_taken((user_call){.in = PACKED "position_ids I32 [6] 0 1 2 0 1 2"}, "2 sequences");
    require_taken((user_call){.in = TWO "seqlens I32 [2] 3 1"}, "4 rows of q are padding");
    require_taken((user_call){PACKED "cu_seqlens I32 [3] 0 2 6", .keys = "{\"lengths\": [6]}"},
                  "override cu_seqlens");
    require_taken((user_call){PACKED "cu_seqlens I32 [3] 1 2 6", .keys = "{\"lengths\": [6]}"},
                  "override cu_seqlens");
}

/* A batch of documents, as each kind of tensor would have it. */
typedef struct {
    int64_t samples, length, count;
    int64_t mask[MOST_PLACES], segments[MOST_PLACES], positions[MOST_PLACES];
    int64_t lengths[MOST_PLACES], offsets[MOST_PLACES + 1];
    char picture[MOST_PLACES + 1];
    bool padded, left;
} batch;

static batch random_batch(test_random *random) {
    batch b = {.samples = random_between(random, 1, 3), .length = random_between(random, 6, 12)};
    b.padded = random_between(random, 0, 1);
    b.left = b.padded && random_between(random, 0, 1);
    int64_t first_position = random_between(random, 0, 2);
    int64_t first_id = b.padded ? 1 : random_between(random, 0, 1);
    memset(b.picture, '.', b.samples * b.length);
    for (int64_t sample = 0; sample < b.samples; sample++) {
        int64_t left = b.length - (b.padded ? random_between(random, sample == 0, 2) : 0);
        int64_t place = sample * b.length + (b.left ? b.length - left : 0);
        /* Two documents at least, and no two of one token side by side. */
        for (int64_t id = first_id, length = 0; left > 0; id++, left -= length, b.count++) {
            length = random_between(random, 1 + (length == 1 && left > 1), left - (id == first_id));
            b.lengths[b.count] = length;
            b.offsets[b.count + 1] = b.offsets[b.count] + length;
            for (int64_t i = 0; i < length; i++, place++) {
                b.mask[place] = 1;
                b.segments[place] = id;
                b.positions[place] = first_position + i;
                b.picture[place] = (char)('a' + b.count);
            }
        }
    }
    return b;
}

enum { MASK = 1, SEGMENTS = 2, POSITIONS = 4, LENGTHS = 8, OFFSETS = 16 };

static void put(FILE *text, test_random *random, const char *name, int64_t rows, int64_t width,
                const int64_t *values) {
    static const char *const types[] = {"I8",  "I16", "I32", "I64", "U8",
                                        "U16", "U32", "U64", "F32"};
    fprintf(text, "%s %s [", name, types[random_between(random, 0, RC_COUNT(types) - 1)]);
    if (rows > 0)
        fprintf(text, "%" PRId64 ",", rows);
    fprintf(text, "%" PRId64 "]", width);
    for (int64_t i = 0; i < rc_max(rows, 1) * width; i++)
        fprintf(text, " %" PRId64, values[i]);
    fputs("; ", text);
}

static user_call describe(const batch *b, int sources, test_random *random, char text[4096]) {
    FILE *stream = fmemopen(text, 4096, "w");
    for (const char *name = "qkv"; *name; name++)
        fprintf(stream, "%c F32 [%" PRId64 ",%" PRId64 ",1,2]; ", *name, b->samples, b->length);
    if (sources & MASK)
        put(stream, random, "attention_mask", b->samples, b->length, b->mask);
    if (sources & SEGMENTS)
        put(stream, random, "segment_ids", b->samples, b->length, b->segments);
    if (sources & POSITIONS)
        put(stream, random, "position_ids", b->samples, b->length, b->positions);
    if (sources & LENGTHS)
        put(stream, random, "seqlens", 0, b->count, b->lengths);
    if (sources & OFFSETS)
        put(stream, random, "cu_seq_lens_q", 0, b->count + 1, b->offsets);
    fclose(stream);
    return (user_call){.in = text};
}

TEST(any_sources_that_agree_give_the_documents_and_one_moved_border_is_refused) {
    int moved = 0;
    for (int seed = 0; seed < 600; seed++) {
        test_random random = random_from(seed);
        batch b = random_batch(&random);
        char text[4096];
        int sources = 2 * (int)random_between(&random, 1, 15) + (int)random_between(&random, 0, 1);
        bool ids_pad = sources & SEGMENTS && (!b.left || sources & (LENGTHS | OFFSETS));
        sources |= b.padded && !ids_pad ? MASK : 0;
        require_rows(describe(&b, sources, &random, text), b.picture, b.picture);
        if (!(sources & OFFSETS) || !(sources & ~(OFFSETS | MASK)))
            continue;
        b.offsets[1]++;
        require_refusal(describe(&b, sources, &random, text), "differs from cu_seq_lens_q");
        moved++;
    }
    assert_true(moved > 200);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_convention_is_read),
        cmocka_unit_test(keys_may_be_a_cache),
        cmocka_unit_test(what_is_unclear_or_at_odds_is_refused_with_its_cause),
        cmocka_unit_test(a_reading_that_rests_on_a_convention_is_said),
        cmocka_unit_test(any_sources_that_agree_give_the_documents_and_one_moved_border_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
