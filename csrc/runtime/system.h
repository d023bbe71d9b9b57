/* All that the C code asks of the operating system: POSIX or Windows. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#ifdef _WIN32
/* A SRWLOCK and a CONDITION_VARIABLE are one pointer each, which spares others <windows.h>. */
typedef void *system_lock, *system_condition, *system_thread_handle;
/* A thread's CPU time advances only in steps of this many seconds. */
#define THREAD_CLOCK_TICK (1.0 / 64)
#else
#include <pthread.h>
typedef pthread_mutex_t system_lock;
typedef pthread_cond_t system_condition;
typedef pthread_t system_thread_handle;
#define THREAD_CLOCK_TICK 0.0
#endif

/* A lock, and a condition that one thread at a time waits on. */
typedef struct {
    system_lock lock;
    system_condition condition;
} monitor;

void monitor_init(monitor *self);
void monitor_enter(monitor *self);
void monitor_leave(monitor *self);
/* Both need the lock. A wait may end for no reason. */
void monitor_wait(monitor *self);
void monitor_wake(monitor *self);

typedef struct {
    void (*run)(void *argument);
    void *argument;
    system_thread_handle handle;
} system_thread;

/* False if the system refuses. The thread takes no signals, and *self must stay where it is. */
bool thread_start(system_thread *self, void (*run)(void *argument), void *argument);
void thread_join(system_thread *self);
void thread_yield(void);

/* The CPU time of the calling thread. */
double thread_seconds(void);
double monotonic_seconds(void);
long process_id(void);

/* Arm's FEAT_BF16, as Linux or macOS reports it. */
bool system_reports_arm_bf16(void);

/* A hint, which only Linux takes. */
void prefer_huge_pages(void *memory, size_t bytes);
