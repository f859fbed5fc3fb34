#include "reference/problem/keys.h"
#include "reference/base/integer.h"
#include "reference/tests/check.h"

static const int64_t lengths[] = {5, 7}, other_lengths[] = {5, 8};
static const rc_slice slices[] = {{{0, 2}, {0, 2}, {0, -1}, 0}, {{2, 4}, {0, 4}, {0, -1}, 1}};

/* `last` picks the second number of a pair. */
static rc_case changed_in(const rc_key *key, bool last) {
    rc_case c = rc_case_default(lengths, RC_COUNT(lengths));
    void *field = rc_key_field(key, &c);
    if (key->type == RC_KEY_LENGTHS || key->type == RC_KEY_PER_SEQUENCE)
        *(const int64_t **)field = other_lengths;
    else if (key->type == RC_KEY_SLICES)
        c.slices = slices, c.slice_count = 1 + last;
    else if (key->type == RC_KEY_NUMBER)
        *(double *)field += 1;
    else if (key->type == RC_KEY_BOOLEAN)
        *(bool *)field = !*(bool *)field;
    else if (key->type == RC_KEY_CHOICE)
        memcpy(field, &(int){((int)key->preset + 1) % key->choice_count}, sizeof(int));
    else
        ((int64_t *)field)[key->type == RC_KEY_PAIR && last] += 1;
    return c;
}

TEST(each_key_but_the_seed_changes_the_hash_in_its_own_way) {
    const rc_case plain = rc_case_default(lengths, RC_COUNT(lengths));
    for (const rc_key *key = rc_keys; key->name; key++)
        for (int last = 0; last < 2; last++) {
            const rc_case c = changed_in(key, last);
            require((rc_case_hash(&c) == rc_case_hash(&plain)) == (strcmp(key->name, "seed") == 0),
                    "%s", key->name);
            for (const rc_key *earlier = rc_keys; earlier < key; earlier++) {
                const rc_case other = changed_in(earlier, last);
                require(rc_case_hash(&c) != rc_case_hash(&other), "%s, %s", key->name,
                        earlier->name);
            }
        }
}

TEST(each_number_of_a_slice_changes_the_hash_and_so_does_the_seed_of_a_key_list) {
    rc_case c = changed_in(rc_key_named("slices"), false);
    const uint64_t before = rc_case_hash(&c);
    for (size_t byte = 0; byte < sizeof(rc_slice); byte += sizeof(int64_t)) {
        rc_slice changed = slices[0];
        ((char *)&changed)[byte] ^= 1;
        c.slices = &changed;
        assert_int_not_equal(rc_case_hash(&c), before);
    }
    rc_case listed = changed_in(rc_key_named("top_k"), false);
    const uint64_t first_seed = rc_case_hash(&listed);
    listed.seed++;
    assert_int_not_equal(rc_case_hash(&listed), first_seed);
}

TEST(a_change_to_one_key_leaves_the_others_at_their_presets) {
    for (const rc_key *key = rc_keys; key->name; key++) {
        const rc_case c = changed_in(key, true);
        for (const rc_key *other = rc_keys; other->name; other++)
            require(rc_key_is_preset(other, &c) == (other != key && other->type != RC_KEY_LENGTHS),
                    "%s, %s", key->name, other->name);
    }
}

/* Else a field could be left out of the table, and so of the hash. */
TEST(the_keys_cover_every_field_of_a_case) {
    static const size_t sizes[] = {[RC_KEY_INTEGER] = 8,
                                   [RC_KEY_NUMBER] = 8,
                                   [RC_KEY_BOOLEAN] = 1,
                                   [RC_KEY_CHOICE] = 4,
                                   [RC_KEY_PAIR] = 16,
                                   [RC_KEY_SLICES] = sizeof(void *) + 8,
                                   [RC_KEY_LENGTHS] = sizeof(void *),
                                   [RC_KEY_PER_SEQUENCE] = sizeof(void *)};
    rc_case fields;
    memset(&fields, 1, sizeof fields);
#if __has_builtin(__builtin_clear_padding)
    __builtin_clear_padding(&fields);
#else
    skip();
#endif
    for (const rc_key *key = rc_keys; key->name; key++)
        memset(rc_key_field(key, &fields), 0, sizes[key->type]);
    for (size_t byte = offsetof(rc_case, lengths); byte < offsetof(rc_case, earlier_heads); byte++)
        require(((const char *)&fields)[byte] == 0, "byte %zu of rc_case is in no key", byte);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_key_but_the_seed_changes_the_hash_in_its_own_way),
        cmocka_unit_test(
            each_number_of_a_slice_changes_the_hash_and_so_does_the_seed_of_a_key_list),
        cmocka_unit_test(a_change_to_one_key_leaves_the_others_at_their_presets),
        cmocka_unit_test(the_keys_cover_every_field_of_a_case),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
