/* What every test needs: cmocka, and assertions that print our own error messages. */
#ifndef RC_TESTS_CHECK_H
#define RC_TESTS_CHECK_H

#include "reference/base/status.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* A test function; ours have no use for cmocka's state. */
#define TEST(name) static void name(__attribute__((unused)) void **state)

/* Fails the test. The abort is never reached: it tells the analyser that cmocka does not return. */
#define require(condition, ...)                                                                    \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fail_msg(__VA_ARGS__);                                                                 \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/* These two expect an `rc_error err` in scope. */
#define require_ok(call) require((call) == RC_OK, "%s: %s", #call, err.message)

#define require_error(call, status, text)                                                          \
    do {                                                                                           \
        require((call) == (status), "%s did not end in %s", #call, #status);                       \
        require_text(err.message, text);                                                           \
    } while (0)

#define require_text(whole, part) require(strstr(whole, part), "no \"%s\" in: %s", part, whole)

#endif
