/* The library shows these headers' functions and hides all else. The build includes this first. */
#pragma once
#pragma GCC visibility push(default)
#include "cells.h"
#include "mlcli.h"
#include "predictor.h"
#pragma GCC visibility pop
