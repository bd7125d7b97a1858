#pragma once

// Decant's C interface. A function that fails returns null or false, and `decant_last_error` says
// why. A list of options is null, or names and values in turn with a null at the end.

// NOLINTBEGIN(modernize-use-using): this is C.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// A compiled model. Any number of threads may use it at once.
typedef struct decant_model decant_model;
/// The outputs of one inference. They outlive the model.
typedef struct decant_results decant_results;

/// A dense row-major array, or the description of a port.
typedef struct decant_tensor {
  /// As IR names it: "f32", "i64", "u8".
  const char* type;
  /// For a port, -1 where the rank or a size is dynamic.
  int64_t rank;
  const int64_t* dims;
  void* data;
  /// Set for ports and results; ignored in inputs.
  const char* name;
} decant_tensor;

/// The message of this thread's last failure.
const char* decant_last_error(void);

/// Converts and saves a model. The options are the flags of `decant convert` without their dashes.
bool decant_convert(const char* source, const char* target, const char* const* options);

/// The options are the device's properties.
decant_model* decant_compile(const char* path, const char* device, const char* const* options);
void decant_model_free(decant_model* model);

/// These two give null past the last port. A description lives as long as its model.
const decant_tensor* decant_input(const decant_model* model, size_t position);
const decant_tensor* decant_output(const decant_model* model, size_t position);

/// Reads the inputs in place. They are in the order of the ports, and hold numbers.
decant_results* decant_infer(const decant_model* model, const decant_tensor* inputs, size_t count);
/// Null past the last output.
const decant_tensor* decant_result(const decant_results* results, size_t position);
void decant_results_free(decant_results* results);

#ifdef __cplusplus
}
#endif

// NOLINTEND(modernize-use-using)
