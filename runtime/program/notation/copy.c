#include "runtime/program/notation/copy.h"

#include <stdlib.h>

static int copy_named(muster_tuple *to, muster_value key, muster_value value,
                      struct problem *problem)
{
    if (key.type != MUSTER_STR || text_has_nul((struct slice){key.data, key.size}))
        return problem_set(problem, "a field's name must be a string with no NUL in it");
    char *copy = strndup(key.data, key.size);
    if (!copy)
        return problem_no_memory(problem);
    int code = problem_check(problem, muster_tuple_add(to, copy, value));
    free(copy);
    return code;
}

int tuple_copy_names(muster_tuple *to, muster_value names, const char *except,
                     struct problem *problem)
{
    int code = EXIT_DONE;

    for (muster_value key, value; !code && muster_map_next(&names, &key, &value);) {
        struct slice name = {key.data, key.size};
        if (!except || !slice_equal(name, slice_of(except)))
            code = copy_named(to, key, value, problem);
    }
    return code;
}

int tuple_copy_fields(muster_tuple *to, const muster_tuple *from, size_t first, const char *except,
                      struct problem *problem)
{
    muster_value fields = muster_tuple_fields(from), value;
    int code = EXIT_DONE;

    for (size_t position = 1; !code && muster_array_next(&fields, &value); position++)
        if (position >= first)
            code = problem_check(problem, muster_tuple_add(to, NULL, value));
    return code ? code : tuple_copy_names(to, muster_tuple_names(from), except, problem);
}
