#include "runtime/system.h"

/* Linux's default. macOS would give a thread 512 KiB. */
enum { STACK_BYTES = 8 << 20 };

#ifdef _WIN32

#define WIN32_LEAN_AND_MEAN
#include <process.h>
#include <windows.h>

_Static_assert(sizeof(SRWLOCK) == sizeof(system_lock), "system.h has another size");
_Static_assert(sizeof(CONDITION_VARIABLE) == sizeof(system_condition), "system.h has another size");

void monitor_init(monitor *self) {
    InitializeSRWLock((SRWLOCK *)&self->lock);
    InitializeConditionVariable((CONDITION_VARIABLE *)&self->condition);
}

void monitor_enter(monitor *self) {
    AcquireSRWLockExclusive((SRWLOCK *)&self->lock);
}

void monitor_leave(monitor *self) {
    ReleaseSRWLockExclusive((SRWLOCK *)&self->lock);
}

void monitor_wait(monitor *self) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)&self->condition, (SRWLOCK *)&self->lock,
                              INFINITE, 0);
}

void monitor_wake(monitor *self) {
    WakeConditionVariable((CONDITION_VARIABLE *)&self->condition);
}

static unsigned __stdcall thread_main(void *thread) {
    const system_thread *self = thread;
    self->run(self->argument);
    return 0;
}

bool thread_start(system_thread *self, void (*run)(void *argument), void *argument) {
    self->run = run;
    self->argument = argument;
    self->handle = (HANDLE)_beginthreadex(NULL, STACK_BYTES, thread_main, self,
                                          STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return self->handle != NULL;
}

void thread_join(system_thread *self) {
    WaitForSingleObject(self->handle, INFINITE);
    CloseHandle(self->handle);
}

void thread_yield(void) {
    SwitchToThread();
}

static double seconds_in(FILETIME time) {
    return 1e-7 * (0x1p32 * time.dwHighDateTime + time.dwLowDateTime);
}

double thread_seconds(void) {
    FILETIME created, ended, kernel = {0}, user = {0};
    GetThreadTimes(GetCurrentThread(), &created, &ended, &kernel, &user);
    return seconds_in(kernel) + seconds_in(user);
}

double monotonic_seconds(void) {
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (double)ticks.QuadPart / (double)per_second.QuadPart;
}

long process_id(void) {
    return (long)GetCurrentProcessId();
}

void prefer_huge_pages(void *memory, size_t bytes) {
    (void)memory, (void)bytes;
}

#ifdef MLCLI_BARE_WINDOWS

#include <stdarg.h>
#include <stdio.h>

BOOL WINAPI DllMainCRTStartup(HINSTANCE library, DWORD reason, void *reserved) {
    (void)library, (void)reason, (void)reserved;
    return TRUE;
}

/* Microsoft's library exports only the function behind it. */
int snprintf(char *restrict text, size_t size, const char *restrict format, ...) {
    va_list values;
    va_start(values, format);
    const int length = __stdio_common_vsprintf(_CRT_INTERNAL_PRINTF_STANDARD_SNPRINTF_BEHAVIOR,
                                               text, size, format, NULL, values);
    va_end(values);
    return length;
}

#endif

#else

#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

void monitor_init(monitor *self) {
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->condition, NULL);
}

void monitor_enter(monitor *self) {
    pthread_mutex_lock(&self->lock);
}

void monitor_leave(monitor *self) {
    pthread_mutex_unlock(&self->lock);
}

void monitor_wait(monitor *self) {
    pthread_cond_wait(&self->condition, &self->lock);
}

void monitor_wake(monitor *self) {
    pthread_cond_signal(&self->condition);
}

static void *thread_main(void *thread) {
    const system_thread *self = thread;
    self->run(self->argument);
    return NULL;
}

bool thread_start(system_thread *self, void (*run)(void *argument), void *argument) {
    self->run = run;
    self->argument = argument;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    /* A new thread inherits the mask. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int error = pthread_create(&self->handle, &attributes, thread_main, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return !error;
}

void thread_join(system_thread *self) {
    pthread_join(self->handle, NULL);
}

void thread_yield(void) {
    sched_yield();
}

static double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double thread_seconds(void) {
    return seconds_on(CLOCK_THREAD_CPUTIME_ID);
}

double monotonic_seconds(void) {
    return seconds_on(CLOCK_MONOTONIC);
}

long process_id(void) {
    return getpid();
}

void prefer_huge_pages(void *memory, size_t bytes) {
#ifdef MADV_HUGEPAGE
    madvise(memory, bytes, MADV_HUGEPAGE);
#else
    (void)memory, (void)bytes;
#endif
}

#endif

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

bool system_reports_arm_bf16(void) {
    enum { SECOND_CAPABILITIES = 26, BF16 = 1 << 14 }; /* AT_HWCAP2 and HWCAP2_BF16 */
    return getauxval(SECOND_CAPABILITIES) & BF16;
}
#elif defined(__aarch64__) && defined(__APPLE__)
#include <sys/sysctl.h>

bool system_reports_arm_bf16(void) {
    int has = 0;
    size_t size = sizeof has;
    return sysctlbyname("hw.optional.arm.FEAT_BF16", &has, &size, NULL, 0) == 0 && has;
}
#else
bool system_reports_arm_bf16(void) {
    return false;
}
#endif
