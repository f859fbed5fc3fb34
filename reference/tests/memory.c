#include "reference/base/memory.h"
#include "reference/tests/check.h"

#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void put(const char *path, const char *text) {
    FILE *stream = fopen(path, "w");
    require(stream && fputs(text, stream) >= 0 && fclose(stream) == 0, "cannot write %s", path);
}

static double limit_of(const char *memberships) {
    put("memberships", memberships);
    return rc_memory_cgroup_limit("memberships", ".");
}

TEST(a_cgroup_has_the_lowest_limit_of_itself_and_its_parents) {
    assert_int_equal(mkdir("job", 0700) | mkdir("job/step", 0700) | mkdir("memory", 0700) |
                         mkdir("memory/job", 0700),
                     0);
    put("job/step/memory.max", "max\n");
    assert_true(isinf(limit_of("0::/job/step\n")));
    put("job/memory.max", "5000000000\n");
    assert_true(limit_of("0::/job/step\n") == 5e9);
    put("job/step/memory.max", "3000\n");
    assert_true(limit_of("0::/job/step\n") == 3000);
    assert_true(isinf(limit_of("0::/\n")));

    put("memory/memory.limit_in_bytes", "9000\n");
    put("memory/job/memory.limit_in_bytes", "7000\n");
    assert_true(limit_of("5:cpu:/job/step\n4:memory:/job\n0::/\n") == 7000);
    assert_true(limit_of("4:memory:/docker/hidden\n") == 9000);
    assert_true(isinf(rc_memory_cgroup_limit("no such file", ".")));
}

static int enter_scratch(void **state) {
    static char folder[] = "memory-XXXXXX";
    *state = folder;
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_one(const char *path, const struct stat *info, int type, struct FTW *place) {
    (void)info, (void)type, (void)place;
    return remove(path);
}

static int leave_scratch(void **state) {
    return chdir("..") || nftw(*state, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cgroup_has_the_lowest_limit_of_itself_and_its_parents)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
