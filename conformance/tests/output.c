#include "conformance/io/output.h"
#include "conformance/io/input.h"
#include "conformance/tests/scratch.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void die_halfway(FILE *stream, const void *text) {
    fputs(text, stream);
    fflush(stream);
    raise(SIGKILL);
}

TEST(a_killed_writer_leaves_the_earlier_file_and_nothing_else) {
    rc_error err;
    const rc_path path = rc_path_of("%s/result", (char *)*state);
    require_ok(rc_output_write_text(path.text, "good", &err));
    pid_t writer = fork();
    if (writer == 0)
        _exit(rc_output_write(path.text, die_halfway, "ha", &err));
    int status;
    assert_true(waitpid(writer, &status, 0) == writer && WIFSIGNALED(status));

    char *bytes;
    size_t length;
    require_ok(rc_input_read(path.text, 100, &bytes, &length, &err));
    assert_true(length == 4 && memcmp(bytes, "good", 4) == 0);
    free(bytes);
    int unnamed = open(*state, O_TMPFILE | O_WRONLY, 0600);
    if (unnamed >= 0)
        assert_int_equal(close(unnamed) || unlink(path.text) || rmdir(*state), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_IN_SCRATCH(a_killed_writer_leaves_the_earlier_file_and_nothing_else)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
