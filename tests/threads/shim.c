/* Preloaded ahead of ThreadSanitizer, this keeps its picture of the process true. */
#include <dlfcn.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

/*
 * libuv closes descriptors by a bare system call, which the sanitizer does not see. It would take
 * the next descriptor with that number for the same one, made twice by threads that never met.
 */
EXPORTED long syscall(long sysno, ...)
{
    long (*next)(long, ...), with[6];
    va_list arguments;

    va_start(arguments, sysno);
    for (int i = 0; i < 6; i++)
        with[i] = va_arg(arguments, long);
    va_end(arguments);
    if (sysno == SYS_close)
        return close((int)with[0]);
    *(void **)&next = dlsym(RTLD_NEXT, "syscall");
    return next(sysno, with[0], with[1], with[2], with[3], with[4], with[5]);
}

/*
 * The sanitizer keeps signal handlers in memory, so a child that shared it would reset its parent's
 * along with its own. With a copy instead, the parent cannot learn why an exec failed.
 */
EXPORTED int clone(int (*fn)(void *arg), void *child_stack, int flags, void *arg, ...)
{
    int (*next)(int (*)(void *), void *, int, void *, ...);

    *(void **)&next = dlsym(RTLD_NEXT, "clone");
    return next(fn, child_stack, flags & ~CLONE_VM, arg);
}
