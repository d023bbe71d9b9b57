/* Included first when Zig builds for Windows. The library then links to Microsoft's C library
 * alone, because Zig takes over two minutes of CPU to compile MinGW's. This header and system.c
 * supply the little that is missing. Nothing runs at load, so constructors would not work. */
#pragma once
#define MLCLI_BARE_WINDOWS
#include <math.h>

/* MinGW's are calls, which would also keep a loop from vectorising. */
#undef isfinite
#undef isnan
#define isfinite __builtin_isfinite
#define isnan __builtin_isnan
