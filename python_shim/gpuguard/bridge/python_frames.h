/* Reads the calling thread's Python frames without the GIL. That is safe because only a thread
 * itself changes its frames, and they keep their code objects alive. It is in C because the
 * interpreter's internal headers are. */
#ifndef GPUGUARD_BRIDGE_PYTHON_FRAMES_H_
#define GPUGUARD_BRIDGE_PYTHON_FRAMES_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { GPUGUARD_PYTHON_DEPTH = 64, GPUGUARD_PYTHON_TEXT_BYTES = 4096 };

/* Stands for the innermost frame for as long as that lives. NULL if there is none. */
const void* gpuguard_innermost_python_frame(void);

/* A hash of the innermost frames, or 0 if there are none. */
uint64_t gpuguard_hash_python_frames(void);

/* Calls `visit` with the same frames, innermost first. Names are UTF-8, and last for the call. */
void gpuguard_visit_python_frames(void (*visit)(void* context, const char* file,
                                                const char* function, int line),
                                  void* context);

#ifdef __cplusplus
}
#endif

#endif /* GPUGUARD_BRIDGE_PYTHON_FRAMES_H_ */
