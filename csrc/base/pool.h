// Worker threads for the cases that OpenMP cannot serve, which threads.cpp lists.
#pragma once

// Calls work(shared) on this thread, and on up to `helpers` others that arrive before any call has
// returned. It waits only for calls that have begun, so a worker that has no core, or that could
// not be started, delays nobody.
void fnn_run_in_pool(void (*work)(void*), void* shared, int helpers);

// Whether `count` more threads of the default size can start, with room to spare.
bool fnn_can_start_threads(int count);
