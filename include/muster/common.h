/* Statuses, limits and defaults that every part of the API shares. */
#ifndef MUSTER_COMMON_H
#define MUSTER_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define MUSTER_API extern "C" __attribute__((visibility("default")))
#else
#define MUSTER_API __attribute__((visibility("default")))
#endif

#define MUSTER_FORMAT(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/*
 * A call that returns `int` returns one of these. The numbers also travel on the wire. Unless it is
 * asynchronous, one that fails leaves NULL for the handle, tuple or message that it was to give.
 */
enum muster_status {
    MUSTER_OK = 0,
    MUSTER_ETIMEOUT = -1,     /* no match before the timeout */
    MUSTER_EINVAL = -2,       /* bad input */
    MUSTER_EUNREACHABLE = -3, /* no node answered, and nothing was changed */
    MUSTER_ELEASE = -4,       /* the lease is no longer yours */
    MUSTER_EUNKNOWN = -5,     /* the change may or may not have been made */
    MUSTER_ELIMIT = -6,       /* over a limit of the node's, or on threads */
    MUSTER_EFULL = -7,        /* the disk is full */
    MUSTER_ENOMEM = -8,       /* an allocation failed */
    MUSTER_EIO = -9,          /* a system call failed */
    MUSTER_EDAMAGED = -10,    /* the store is damaged, or of a later format */
    MUSTER_EBUSY = -11,       /* another has the folder, the address or the subscription */
    MUSTER_ECANCELED = -12,   /* cancelled before it changed anything */
    MUSTER_EROLLBACK = -13,   /* the transaction rolled back */
    MUSTER_EDENIED = -14,     /* refused as unsafe */
    MUSTER_EPROTOCOL = -15,   /* the other side does not speak our protocol */
    MUSTER_EPENDING = -16,    /* not finished yet */
    MUSTER_ENOTFOUND = -17,   /* there is no such queue or subscription */
};

/* As a timeout: wait without limit. */
#define MUSTER_FOREVER INT64_C(-1)

#define MUSTER_MAX_TUPLE_BYTES (16 << 20) /* a tuple or a template, as msgpack */
#define MUSTER_MAX_STEP_BYTES (64 << 20)  /* all that one request or transaction writes */
#define MUSTER_MAX_DEPTH 24               /* arrays and maps inside one field */
#define MUSTER_MAX_TEMPLATE_FIELDS 255
#define MUSTER_MAX_SELECTOR_BYTES (1 << 20)
#define MUSTER_MAX_SELECTOR_DEPTH 100
#define MUSTER_MAX_NAME_BYTES 255    /* the name of a space or a destination */
#define MUSTER_MAX_KEY_BYTES 4096    /* a unique key */
#define MUSTER_MAX_REASON_BYTES 4096 /* why an attempt failed */
#define MUSTER_MAX_FETCH 4096        /* tuples in one answer */
#define MUSTER_MAX_PRIORITY 9
#define MUSTER_MAX_DURATION_MS (INT64_C(36500) * 24 * 3600 * 1000)

/* The name of a space that serves only to list the destinations of every space. */
#define MUSTER_ALL_SPACES "$all"

#define MUSTER_DEFAULT_PRIORITY 4
#define MUSTER_DEFAULT_TRIES 5
#define MUSTER_DEFAULT_BACKOFF_MS 1000

/* Names the cause of this thread's latest failure. Valid until the thread's next call. */
MUSTER_API const char *muster_error(void);

/* The library's version, such as "0.1.0". */
MUSTER_API const char *muster_version(void);

#endif
