#include "runtime/program/groups/group_options.h"

const char *group_order_name(muster_order order)
{
    static const char *const names[] = {
        [MUSTER_FIFO] = "fifo",
        [MUSTER_CAUSAL] = "causal",
        [MUSTER_TOTAL] = "total",
    };
    return names[order];
}

int group_options_order(const struct arguments *arguments, muster_order *order)
{
    const char *name = arguments->order ? arguments->order : group_order_name(MUSTER_TOTAL);

    for (*order = MUSTER_FIFO; *order <= MUSTER_TOTAL; ++*order)
        if (strcmp(name, group_order_name(*order)) == 0)
            return EXIT_DONE;
    return fail(EXIT_USAGE, "--order takes fifo, causal or total, not '%.200s'", name);
}

static int check_combination(const struct arguments *arguments)
{
    const char *for_multicast = GIVEN_AMONG(arguments, WITH(INTERFACE), WITH(HOPS));

    if (GIVEN(arguments, CREATE) + GIVEN(arguments, SEED) + GIVEN(arguments, ROSTER) > 1)
        return fail(EXIT_USAGE, "give only one of --create, --seed and --roster");
    if (for_multicast && !GIVEN(arguments, MULTICAST))
        return fail(EXIT_USAGE, "--%s needs --multicast", for_multicast);
    return EXIT_DONE;
}

int group_options_read(const struct arguments *arguments, muster_group_options *options,
                       struct text *seeds)
{
    for (size_t i = 0; i < arguments->seeds.count; i++)
        text_format(seeds, "%s%s", i > 0 ? "," : "", arguments->seeds.items[i]);
    *options = (muster_group_options){
        .name = arguments->name,
        .bind = arguments->bind,
        .create = GIVEN(arguments, CREATE),
        .seeds = seeds->data,
        .roster = arguments->roster,
        .multicast = arguments->multicast,
        .interface = arguments->interface,
        .ttl = (int)arguments->hops,
        .key_file = options_key_file(arguments),
        .closed = GIVEN(arguments, CLOSED),
        .join_ms = arguments->seek_ms,
    };
    return seeds->failed ? fail_no_memory() : check_combination(arguments);
}
