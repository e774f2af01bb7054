#define Py_BUILD_CORE_MODULE 1
#include <Python.h>

#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_interpframe.h>
#elif PY_VERSION_HEX >= 0x030B0000
#include <internal/pycore_frame.h>
#else
#include <frameobject.h>
#endif

#include "python_frames.h"

#if PY_VERSION_HEX >= 0x030B0000
typedef _PyInterpreterFrame Frame;
static Frame* Caller(Frame* frame) { return frame->previous; }
static int HasStarted(Frame* frame) { return !_PyFrame_IsIncomplete(frame); }
static int ByteOffset(Frame* frame) { return _PyInterpreterFrame_LASTI(frame) * 2; }
#else
typedef PyFrameObject Frame;
static Frame* Caller(Frame* frame) { return frame->f_back; }
static int HasStarted(Frame* frame) { return frame->f_lasti >= 0; }
static int ByteOffset(Frame* frame) { return frame->f_lasti << (PY_VERSION_HEX >= 0x030A0000); }
#endif

#if PY_VERSION_HEX >= 0x030D0000
static Frame* Running(PyThreadState* thread) { return thread->current_frame; }
static PyCodeObject* Code(Frame* frame) { return _PyFrame_GetCode(frame); }
#else
#if PY_VERSION_HEX >= 0x030B0000
static Frame* Running(PyThreadState* thread) { return thread->cframe->current_frame; }
#else
static Frame* Running(PyThreadState* thread) { return thread->frame; }
#endif
static PyCodeObject* Code(Frame* frame) { return frame->f_code; }
#endif

/* Tells a code object from an earlier one at the same address. */
static uint64_t Generation(PyCodeObject* code) {
#if PY_VERSION_HEX >= 0x030C0000
  return code->co_version;
#else
  return (uintptr_t)code->co_filename * 31 + (uintptr_t)code->co_name + code->co_firstlineno;
#endif
}

static Frame* FirstStarted(Frame* frame) {
  while (frame != NULL && !HasStarted(frame)) frame = Caller(frame);
  return frame;
}

static Frame* Innermost(void) {
#ifdef Py_GIL_DISABLED
  /* A free-threaded interpreter locks a code object to read it, which needs an attached thread. */
  return NULL;
#else
  /* At exit the interpreter frees the state of daemon threads that are still running. */
  PyThreadState* thread = Py_IsInitialized() ? PyGILState_GetThisThreadState() : NULL;
  return thread == NULL ? NULL : FirstStarted(Running(thread));
#endif
}

const void* gpuguard_innermost_python_frame(void) { return Innermost(); }

uint64_t gpuguard_hash_python_frames(void) {
  uint64_t hash = 0;
  Frame* frame = Innermost();
  for (int depth = 0; frame != NULL && depth < GPUGUARD_PYTHON_DEPTH; ++depth) {
    PyCodeObject* code = Code(frame);
    const uint64_t place = (uintptr_t)code + ((uint64_t)ByteOffset(frame) << 44) +
                           Generation(code) * 0xD6E8FEB86659FD93;
    hash = (hash ^ (hash >> 29) ^ place) * 0x9E3779B97F4A7C15;
    frame = FirstStarted(Caller(frame));
  }
  return hash;
}

/* The interpreter's own encoder allocates, and so needs the GIL. */
static void EncodeUtf8(PyObject* text, char* out) {
  const char* const end = out + GPUGUARD_PYTHON_TEXT_BYTES - 5;
  for (Py_ssize_t i = 0; i < PyUnicode_GET_LENGTH(text) && out < end; ++i) {
    const Py_UCS4 letter = PyUnicode_READ_CHAR(text, i);
    const int is_escaped_byte = letter >= 0xDC80 && letter <= 0xDCFF;
    if (letter < 0x80 || is_escaped_byte) {
      *out++ = (char)letter;
      continue;
    }
    int rest = 1 + (letter >= 0x800) + (letter >= 0x10000);
    *out++ = (char)((0xFF80 >> rest) | (letter >> (6 * rest)));
    while (rest-- > 0) *out++ = (char)(0x80 | ((letter >> (6 * rest)) & 0x3F));
  }
  *out = '\0';
}

void gpuguard_visit_python_frames(void (*visit)(void* context, const char* file,
                                                const char* function, int line),
                                  void* context) {
  char file[GPUGUARD_PYTHON_TEXT_BYTES];
  char function[GPUGUARD_PYTHON_TEXT_BYTES];
  Frame* frame = Innermost();
  for (int depth = 0; frame != NULL && depth < GPUGUARD_PYTHON_DEPTH; ++depth) {
    PyCodeObject* code = Code(frame);
    EncodeUtf8(code->co_filename, file);
    EncodeUtf8(code->co_name, function);
    const int line = PyCode_Addr2Line(code, ByteOffset(frame));
    visit(context, file, function, line < 0 ? 0 : line);
    frame = FirstStarted(Caller(frame));
  }
}
