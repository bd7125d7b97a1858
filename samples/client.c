// Converts a model with one f32 input to IR, and runs that on a vector of numbers.
//
//   client model.onnx model.xml 1.5 -2 0.25

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "decant/api/c_api.h"

enum { most_numbers = 64 };

static int report_failure(void) {
  fprintf(stderr, "%s\n", decant_last_error());
  return 1;
}

static void print(const decant_tensor* tensor) {
  int64_t count = 1;
  for (int64_t axis = 0; axis < tensor->rank; ++axis) {
    count *= tensor->dims[axis];
  }
  printf("%s %s:", tensor->name, tensor->type);
  for (int64_t i = 0; i < count && strcmp(tensor->type, "f32") == 0; ++i) {
    printf(" %g", ((const float*)tensor->data)[i]);
  }
  printf("\n");
}

int main(int argc, char** argv) {
  const int64_t count = argc - 3;
  if (count < 1 || count > most_numbers) {
    fprintf(stderr, "usage: client MODEL OUTPUT.xml NUMBER...\n");
    return 2;
  }
  float numbers[most_numbers];
  for (int64_t i = 0; i < count; ++i) {
    numbers[i] = strtof(argv[3 + i], NULL);
  }

  if (!decant_convert(argv[1], argv[2], NULL)) return report_failure();
  const char* const properties[] = {"INFERENCE_NUM_THREADS", "1", NULL};
  decant_model* model = decant_compile(argv[2], "CPU", properties);
  if (!model) return report_failure();
  printf("%s -> %s\n", decant_input(model, 0)->name, decant_output(model, 0)->name);

  const decant_tensor input = {.type = "f32", .rank = 1, .dims = &count, .data = numbers};
  decant_results* results = decant_infer(model, &input, 1);
  decant_model_free(model);
  if (!results) return report_failure();
  for (size_t i = 0; decant_result(results, i); ++i) {
    print(decant_result(results, i));
  }
  decant_results_free(results);
  return 0;
}
