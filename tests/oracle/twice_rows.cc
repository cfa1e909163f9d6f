// A custom op for the tests: [rows, columns] -> its rows twice over, and how many rows that makes.
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/shape_inference.h"

using namespace tensorflow;

REGISTER_OP("TwiceRows")
    .Input("matrix: float")
    .Output("twice: float")
    .Output("count: int32")
    .SetShapeFn([](shape_inference::InferenceContext* context) {
      shape_inference::ShapeHandle matrix;
      shape_inference::DimensionHandle rows;
      TF_RETURN_IF_ERROR(context->WithRank(context->input(0), 2, &matrix));
      TF_RETURN_IF_ERROR(context->Multiply(context->Dim(matrix, 0), 2, &rows));
      context->set_output(0, context->Matrix(rows, context->Dim(matrix, 1)));
      context->set_output(1, context->Scalar());
      return absl::OkStatus();
    });

class TwiceRowsKernel : public OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(OpKernelContext* context) override {
    const Tensor& matrix = context->input(0);
    Tensor *twice, *count;
    OP_REQUIRES_OK(context, context->allocate_output(0, {2 * matrix.dim_size(0), matrix.dim_size(1)}, &twice));
    OP_REQUIRES_OK(context, context->allocate_output(1, {}, &count));
    for (int64_t at = 0; at < twice->NumElements(); ++at) {
      twice->flat<float>()(at) = matrix.flat<float>()(at % matrix.NumElements());
    }
    count->scalar<int32_t>()() = twice->dim_size(0);
  }
};

REGISTER_KERNEL_BUILDER(Name("TwiceRows").Device(DEVICE_CPU), TwiceRowsKernel);
