// What each product accepts, by ATen operator. docs/device.md explains the columns, which tabs part.
// Source: Huawei's op-plugin and CANN (ops-math, ops-nn, ops-cv), as published in August 2026.
// Extracted by script; 98 of the 335 families were also checked by a model's reading. Nothing ran on
// a device.
R"table(
operator	argument	a2	310p	910	rank	jit	aclnn	printed_as	950_adds
__ilshift__	other	ints	ints	ints	8	jit	aclnnLeftShift	shiftBits
__ilshift__.Scalar	self	ints	ints	ints	8	jit	aclnnLeftShifts	self
__ilshift__.Tensor	self	ints	ints	ints	8	jit	aclnnLeftShift	self
__lshift__	other	ints	ints	ints	8	jit	aclnnLeftShift	shiftBits
__lshift__.Scalar	self	ints	ints	ints	8	jit	aclnnLeftShifts	self
__lshift__.Tensor	self	ints	ints	ints	8	jit	aclnnLeftShift	self
__irshift__	other	ints	ints	ints	8	jit	aclnnRightShift	shiftBits
__irshift__	self	ints	ints	ints	8	jit	aclnnRightShift	input
__rshift__	other	ints	ints	ints	8	jit	aclnnRightShift	shiftBits
__rshift__	self	ints	ints	ints	8	jit	aclnnRightShift	input
_adaptive_avg_pool2d	self	floats	f16 f32	f16 f32	4	jit	aclnnAdaptiveAvgPool2d	self
_adaptive_avg_pool2d_backward	grad_output	floats	floats	floats		jit	aclnnAdaptiveAvgPool2dBackward	gradOutput
_adaptive_avg_pool2d_backward	self	floats	f16 f32	f16 f32		jit	aclnnAdaptiveAvgPool2dBackward	self
_adaptive_avg_pool3d	self	floats	f16 f32	f16 f32	5	jit	aclnnAdaptiveAvgPool3d	self
_adaptive_avg_pool3d_backward	grad_output	floats f64 ints bool complex	floats f64	floats f64		jit	aclnnAdaptiveAvgPool3dBackward	gradOutput
_adaptive_avg_pool3d_backward	self	floats f64 ints bool complex	floats f64	floats f64	5	jit	aclnnAdaptiveAvgPool3dBackward	self
_add_relu	other	floats ints	f16 f32 ints	f16 f32 ints	8	jit	aclnnAddRelu	other
_add_relu.Tensor	self	floats ints	f16 f32 ints	f16 f32 ints	8	jit	aclnnAddRelu	self
_add_relu.out	self	floats ints	f16 f32 ints	f16 f32 ints	8	jit	aclnnAddRelu	self
_add_relu_	other	floats ints	f16 f32 ints	f16 f32 ints	8	jit	aclnnInplaceAddRelu	other
_add_relu_.Scalar	self	?	?	?				
_add_relu_.Tensor	self	floats ints	f16 f32 ints	f16 f32 ints	8	jit	aclnnInplaceAddRelu	self
_aminmax.default	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnAminmaxAll	self
_aminmax.dim	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnAminmaxDim	self
_amp_foreach_non_finite_check_and_unscale_	found_inf	f32	f32	f32		jit	aclnnForeachNonFiniteCheckAndUnscale	
_amp_foreach_non_finite_check_and_unscale_	inv_scale	f32	f32	f32		jit	aclnnForeachNonFiniteCheckAndUnscale	
_amp_foreach_non_finite_check_and_unscale_	self	floats f64 ints bool complex	?	?		jit	aclnnMul	self
_cdist_forward	x1	floats	?	?	8	jit	aclnnCdist	x1
_cdist_forward	x2	floats	?	?	8	jit	aclnnCdist	x2
_convolution.default	bias	floats	f16 f32	f16 f32		jit	aclnnConvolution	bias
_convolution.default	input	floats	f16 f32	f16 f32		jit	aclnnConvolution	x
_convolution.default	weight	floats	f16 f32	f16 f32		jit	aclnnConvolution	filter
_ctc_loss.default	log_probs	?	?	?	3	jit	aclnnCtcLoss	logProbs
_ctc_loss.default	targets	?	?	?	2	jit	aclnnCtcLoss	targets
_ctc_loss_backward.default	grad	?	?	?	1	jit	aclnnCtcLossBackward	gradOut
_ctc_loss_backward.default	log_probs	floats f64	floats f64	floats f64	3	jit	aclnnCtcLossBackward	logProbs
_ctc_loss_backward.default	neg_log_likelihood	?	?	?	1	jit	aclnnCtcLossBackward	negLogLikelihood
_ctc_loss_backward.default	targets	f16 f32 i32 i64 bool	f16 f32 i32 i64 bool	f16 f32 i32 i64 bool	2	jit	aclnnCtcLossBackward	targets
_cummax_helper	indices	i32 i64	i32 i64	i32 i64		jit	aclnnCummax	indicesOut
_cummax_helper	self	floats f64 ints bool	f16 f32 f64 ints bool	floats f64 ints bool	8	jit	aclnnCummax	self
_cummax_helper	values	floats f64 ints bool	f16 f32 f64 ints bool	floats f64 ints bool		jit	aclnnCummax	valuesOut
_cummin_helper	indices	i32 i64	i32 i64	i32 i64		jit	aclnnCummin	indicesOut
_cummin_helper	self	floats f64 ints bool	floats f64 ints bool	floats f64 ints bool	8	jit	aclnnCummin	self
_cummin_helper	values	floats f64 ints bool	floats f64 ints bool	floats f64 ints bool		jit	aclnnCummin	valuesOut
_embedding_bag	indices	ints	ints	ints	1	jit	aclnnEmbeddingBag	indices
_embedding_bag	offsets	ints	ints	ints	1	jit	aclnnEmbeddingBag	offsets
_embedding_bag	per_sample_weights	?	?	?	1	jit	aclnnEmbeddingBag	perSampleWeights
_embedding_bag	weight	floats	floats	floats	2	jit	aclnnEmbeddingBag	weight
_embedding_bag_forward_only	indices	ints	ints	ints	1	jit	aclnnEmbeddingBag	indices
_embedding_bag_forward_only	offsets	ints	ints	ints	1	jit	aclnnEmbeddingBag	offsets
_embedding_bag_forward_only	per_sample_weights	?	?	?	1	jit	aclnnEmbeddingBag	perSampleWeights
_embedding_bag_forward_only	weight	floats	floats	floats	2	jit	aclnnEmbeddingBag	weight
_fft_c2c	self	complex	complex	complex				
_fft_c2r	self	complex	complex	complex				
_fft_r2c	self	floats f64	floats f64	floats f64			aclnnMatmul	
_fused_adamw_.default	self	floats	f16 f32	f16 f32		jit	aclnnApplyAdamWV2	varRef
_fused_adamw_.tensor_lr	self	?	?	?				
_index_put_impl_	self	floats f64 ints bool	floats f64 ints bool	f16 f32 f64 ints bool		jit	aclnnIndexPutImpl	self
_linalg_svd.U	A	f32 f64 complex	f32 f64 complex	f32 f64 complex	8	jit	aclnnSvd	input
_linalg_svd.default	A	f32	f32	f32	8	jit	aclnnSvd	input
_log_softmax	self	floats f64	f16 f32 f64	f16 f32 f64	8	jit	aclnnLogSoftmax	self
_log_softmax_backward_data	grad_output	floats	floats	floats	8	jit	aclnnLogSoftmaxBackward	gradOutput
_log_softmax_backward_data	output	floats	floats	floats	8	jit	aclnnLogSoftmaxBackward	output
_masked_scale	mask	?	?	?	8		aclnnMaskedScale	mask
_masked_scale	self	?	?	?	8		aclnnMaskedScale	self
_pdist_forward	self	f16 f32	f16 f32	f16 f32	2	jit	aclnnPdist	self
_prelu_kernel	self	floats	f16 f32	f16 f32	8	jit	aclnnPrelu	self
_prelu_kernel	weight	floats	f16 f32	f16 f32	8	jit	aclnnPrelu	weight
_prelu_kernel_backward	grad_output	?	?	?	8	jit	aclnnPreluBackward	gradOutput
_prelu_kernel_backward	self	floats	f16 f32	f16 f32	8	jit	aclnnPreluBackward	self
_softmax	self	floats f64	f16 f32 f64	f16 f32 f64	8	jit	aclnnSoftmax	self
_softmax_backward_data	grad_output	floats	floats	floats	8	jit	aclnnSoftmaxBackward	gradOutput
_softmax_backward_data	output	floats	floats	floats		jit	aclnnSoftmaxBackward	output
_thnn_fused_lstm_cell	input_gates	f16 f32	f16 f32	f16 f32		jit	aclnnThnnFusedLstmCell	inputGates
_thnn_fused_lstm_cell_backward_impl	cx	f16 f32	f16 f32	f16 f32	2	jit	aclnnThnnFusedLstmCellBackward	tensor
_thnn_fused_lstm_cell_backward_impl	cy	f16 f32	f16 f32	f16 f32	2	jit	aclnnThnnFusedLstmCellBackward	tensor
_thnn_fused_lstm_cell_backward_impl	grad_cy	f16 f32	f16 f32	f16 f32	2	jit	aclnnThnnFusedLstmCellBackward	tensor
_thnn_fused_lstm_cell_backward_impl	grad_hy	?	?	?	2		aclnnThnnFusedLstmCellBackward	gradHyOptional
_thnn_fused_lstm_cell_backward_impl	workspace	f16 f32	f16 f32	f16 f32	2	jit	aclnnThnnFusedLstmCellBackward	tensor
_unique	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnUnique	self
_unique2	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnUnique2	self
_upsample_nearest_exact1d	self	floats u8	floats u8	floats u8	3	jit	aclnnUpsampleNearestExact1d	self
_upsample_nearest_exact1d_backward	grad_output	floats	floats	floats	3	jit	aclnnUpsampleNearestExact1dBackward	gradOutput
_upsample_nearest_exact2d	self	floats u8	floats u8	floats u8	4	jit	aclnnUpsampleNearestExact2d	self
_upsample_nearest_exact2d_backward	grad_output	floats	floats	floats	4	jit	aclnnUpsampleNearestExact2dBackward	gradOutput
_upsample_nearest_exact3d	self	floats	floats	floats	5	jit	aclnnUpsampleNearestExact3d	self
_upsample_nearest_exact3d_backward	grad_output	floats	floats	floats	5	jit	aclnnUpsampleNearestExact3dBackward	gradOut
abs	self	floats f64 ints bool c64	f16 f32 f64 ints bool	f16 f32 f64 ints bool		jit	aclnnAbs	self
abs_	self	floats f64 ints bool c64	f16 f32 f64 ints bool	f16 f32 f64 ints bool		jit	aclnnAbs	self
acos	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnAcos	input
acos_	self	floats f64	f16 f32 f64	f16 f32 f64	8	jit	aclnnInplaceAcos	out
acosh	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnAcosh	self
acosh_	self	floats f64 complex	f16 f32 f64 complex	f16 f32 f64 complex	8	jit	aclnnInplaceAcosh	out
adaptive_avg_pool2d.out	self	floats	f16 f32	f16 f32	4	jit	aclnnAdaptiveAvgPool2d	self
adaptive_avg_pool3d.out	self	floats	f16 f32	f16 f32	5	jit	aclnnAdaptiveAvgPool3d	self
adaptive_avg_pool3d_backward	grad_output	floats f64 ints bool complex	floats f64	floats f64		jit	aclnnAdaptiveAvgPool3dBackward	gradOutput
adaptive_avg_pool3d_backward	self	floats f64 ints bool complex	floats f64	floats f64	5	jit	aclnnAdaptiveAvgPool3dBackward	self
adaptive_max_pool2d	self	floats f64	f16 f32 f64	floats f64	4	jit	aclnnAdaptiveMaxPool2d	self
adaptive_max_pool2d_backward	grad_output	?	?	?	4	jit	aclnnAdaptiveMaxPool2dBackward	gradOutput
adaptive_max_pool2d_backward	self	floats	?	?	4	jit	aclnnAdaptiveMaxPool2dBackward	self
adaptive_max_pool3d	self	floats f64	?	?			aclnnAdaptiveMaxPool3d	self
adaptive_max_pool3d_backward	self	floats f64	?	?			aclnnAdaptiveMaxPool3dBackward	self
add	other	floats f64 ints bool complex	?	?	8	jit	aclnnAdd	other
add.Scalar	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnAdds	self
add.Tensor	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnAdd	self
add.out	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnAdd	self
add_	other	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplaceAdd	other
add_.Scalar	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplaceAdds	self
add_.Tensor	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplaceAdd	self
addbmm	batch1	floats	f16 f32	f16 f32	3	jit	aclnnAddbmm	matA
addbmm	batch2	floats	f16 f32	f16 f32	3	jit	aclnnAddbmm	matB
addbmm	self	floats	f16 f32	f16 f32	2	jit	aclnnAddbmm	bias
addbmm_	batch1	floats	f16 f32	f16 f32	3	jit	aclnnAddbmm	matA
addbmm_	batch2	floats	f16 f32	f16 f32	3	jit	aclnnAddbmm	matB
addbmm_	self	floats	f16 f32	f16 f32	2	jit	aclnnAddbmm	bias
addcdiv	self	floats f64 i64	f16 f32 f64 i64	f16 f32 f64 i64	8	jit	aclnnAddcdiv	self
addcdiv	tensor1	floats f64 i64	f16 f32 f64 i64	f16 f32 f64 i64	8	jit	aclnnAddcdiv	tensor1
addcdiv	tensor2	floats f64 i64	f16 f32 f64 i64	f16 f32 f64 i64	8	jit	aclnnAddcdiv	tensor2
addcdiv_	self	floats f64 i64	f16 f32 f64 i64	f16 f32 f64 i64	8	jit	aclnnInplaceAddcdiv	self
addcdiv_	tensor1	floats f64 i64	f16 f32 f64 i64	f16 f32 f64 i64	8	jit	aclnnInplaceAddcdiv	tensor1
addcdiv_	tensor2	floats f64 i64	f16 f32 f64 i64	f16 f32 f64 i64	8	jit	aclnnInplaceAddcdiv	tensor2
addcmul	self	floats f64 i8 u8 i32 i64	f16 f32 f64 i8 u8 i32 i64	f16 f32 f64 i8 u8 i32 i64	8	jit	aclnnAddcmul	self
addcmul	tensor1	floats f64 i8 u8 i32 i64	f16 f32 f64 i8 u8 i32 i64	f16 f32 f64 i8 u8 i32 i64	8	jit	aclnnAddcmul	tensor1
addcmul	tensor2	floats f64 i8 u8 i32 i64	f16 f32 f64 i8 u8 i32 i64	f16 f32 f64 i8 u8 i32 i64	8	jit	aclnnAddcmul	tensor2
addcmul_	self	floats f64 i8 u8 i32 i64	f16 f32 f64 i8 u8 i32 i64	f16 f32 f64 i8 u8 i32 i64	8	jit	aclnnInplaceAddcmul	selfRef
addcmul_	tensor1	floats f64 i8 u8 i32 i64	f16 f32 f64 i8 u8 i32 i64	f16 f32 f64 i8 u8 i32 i64	8	jit	aclnnInplaceAddcmul	tensor1
addcmul_	tensor2	floats f64 i8 u8 i32 i64	f16 f32 f64 i8 u8 i32 i64	f16 f32 f64 i8 u8 i32 i64	8	jit	aclnnInplaceAddcmul	tensor2
addmm.default	mat1	floats	f16 f32	f16 f32	2	jit	aclnnAddmm	matA
addmm.default	mat2	floats	f16 f32	f16 f32	2	jit	aclnnAddmm	matB
addmm.default	self	floats	f16 f32	f16 f32	2	jit	aclnnAddmm	bias
addmm.dtype	mat1	floats	f16 f32	f16 f32	2		aclnnAddmm	matA
addmm.dtype	mat2	floats	f16 f32	f16 f32	2		aclnnAddmm	matB
addmm.dtype	self	floats	f16 f32	f16 f32	2		aclnnAddmm	bias
addmm.dtype_out	mat1	floats	f16 f32	f16 f32	2		aclnnAddmm	matA
addmm.dtype_out	mat2	floats	f16 f32	f16 f32	2		aclnnAddmm	matB
addmm.dtype_out	self	floats	f16 f32	f16 f32	2		aclnnAddmm	bias
addmm.out	mat1	floats	f16 f32	f16 f32	2	jit	aclnnAddmm	matA
addmm.out	mat2	floats	f16 f32	f16 f32	2	jit	aclnnAddmm	matB
addmm.out	self	floats	f16 f32	f16 f32	2	jit	aclnnAddmm	bias
addmm_	mat1	floats	f16 f32	f16 f32	2	jit	aclnnInplaceAddmm	matA
addmm_	mat2	floats	f16 f32	f16 f32	2	jit	aclnnInplaceAddmm	matB
addmm_	self	floats	f16 f32	f16 f32	2	jit	aclnnInplaceAddmm	bias
addmv	mat	floats f64 ints bool	floats f64 ints bool	floats f64 ints bool		jit	aclnnAddmv	mat
addmv	self	floats f64 ints bool	floats f64 ints bool	floats f64 ints bool	1	jit	aclnnAddmv	self
addmv	vec	floats f64 ints bool	floats f64 ints bool	floats f64 ints bool	1	jit	aclnnAddmv	vec
addmv_	mat	floats f64 ints bool	floats f64 ints bool	floats f64 ints bool		jit	aclnnAddmv	mat
addmv_	self	floats f64 ints bool	floats f64 ints bool	floats f64 ints bool	1	jit	aclnnAddmv	self
addmv_	vec	floats f64 ints bool	floats f64 ints bool	floats f64 ints bool	1	jit	aclnnAddmv	vec
addr	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool		jit	aclnnAddr	self
addr	vec1	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	1	jit	aclnnAddr	vec1
addr	vec2	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	1	jit	aclnnAddr	vec2
addr_	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool		jit	aclnnInplaceAddr	self
addr_	vec1	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	1	jit	aclnnInplaceAddr	vec1
addr_	vec2	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	1	jit	aclnnInplaceAddr	vec2
affine_grid_generator	theta	floats	f16 f32	f16 f32	3	jit	aclnnAffineGrid	theta
affine_grid_generator_backward	grad	floats	f16 f32	f16 f32		jit	aclnnBatchMatMul	matB
all.all_out	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnAll	self
all.default	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnAll	self
all.dim	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnAll	self
all.dims_out	self	?	?	?				
all.out	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnAll	self
amax	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnAmax	self
amin	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnAmin	self
aminmax.default	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8		aclnnAminmax	self
aminmax.out	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnAminmax	self
any.all_out	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnAny	self
any.default	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnAny	self
any.dim	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnAny	self
any.dims_out	self	?	?	?				
any.out	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnAny	self
arange	dtype	floats f64 i32 i64	f16 f32 f64 i32 i64	f16 f32 f64 i32 i64		jit	aclnnArange	out
arange	out	floats f64 i32 i64	f16 f32 f64 i32 i64	f16 f32 f64 i32 i64		jit	aclnnArange	out
argmax	self	floats f64 ints	f16 f32 f64 ints	f16 f32 f64 ints		jit	aclnnArgMax	self
argmin	self	floats f64 ints	f16 f32 f64 ints	f16 f32 f64 ints		jit	aclnnArgMin	self
asin	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnAsin	self
asin_	self	floats f64	f16 f32 f64	f16 f32 f64	8	jit	aclnnInplaceAsin	selfRef
asinh	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnAsinh	self
asinh_	self	floats f64 complex	f16 f32 f64 complex	f16 f32 f64 complex	8	jit	aclnnInplaceAsinh	selfRef
atan	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnAtan	self
atan_	self	floats f64	f16 f32 f64	f16 f32 f64	8	jit	aclnnInplaceAtan	selfRef
atan2	other	floats f64 ints bool	floats f64 ints bool	floats f64 ints bool	8	jit	aclnnAtan2	other
atan2	self	floats f64 ints bool	floats f64 ints bool	floats f64 ints bool	8	jit	aclnnAtan2	self
atan2_	other	floats f64 ints bool	floats f64 ints bool	floats f64 ints bool	8	jit	aclnnInplaceAtan2	other
atan2_	self	floats f64 ints bool	floats f64 ints bool	floats f64 ints bool	8	jit	aclnnInplaceAtan2	self
atanh	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnAtanh	input
atanh_	self	floats f64 complex	f16 f32 f64 complex	f16 f32 f64 complex	8	jit	aclnnInplaceAtanh	selfRef
avg_pool2d	self	floats	f16 f32	f16 f32	4	jit	aclnnAvgPool2d	self
avg_pool2d_backward	grad_output	floats	f16 f32	f16 f32	4	jit	aclnnAvgPool2dBackward	gradOutput
avg_pool2d_backward.default	self	floats	f16 f32	f16 f32	4	jit	aclnnAvgPool2dBackward	self
avg_pool2d_backward.grad_input	self	floats	f16 f32	f16 f32		jit	aclnnAvgPool2dBackward	self
avg_pool3d	self	floats	?	?		jit	aclnnAvgPool3d	self
avg_pool3d_backward	grad_output	floats	?	?		jit	aclnnAvgPool3dBackward	gradOutput
avg_pool3d_backward	self	floats	?	?		jit	aclnnAvgPool3dBackward	self
baddbmm.default	batch1	floats	f16 f32	f16 f32	3	jit	aclnnBaddbmm	matA
baddbmm.default	batch2	floats	f16 f32	f16 f32	3	jit	aclnnBaddbmm	matB
baddbmm.default	self	floats	f16 f32	f16 f32		jit	aclnnBaddbmm	bias
baddbmm.dtype	batch1	floats	f16 f32	f16 f32	3		aclnnBaddbmm	matA
baddbmm.dtype	batch2	floats	f16 f32	f16 f32	3		aclnnBaddbmm	matB
baddbmm.dtype	self	floats	f16 f32	f16 f32			aclnnBaddbmm	bias
baddbmm.dtype_out	batch1	floats	f16 f32	f16 f32	3		aclnnBaddbmm	matA
baddbmm.dtype_out	batch2	floats	f16 f32	f16 f32	3		aclnnBaddbmm	matB
baddbmm.dtype_out	self	floats	f16 f32	f16 f32			aclnnBaddbmm	bias
baddbmm.out	batch1	floats	f16 f32	f16 f32	3	jit	aclnnBaddbmm	matA
baddbmm.out	batch2	floats	f16 f32	f16 f32	3	jit	aclnnBaddbmm	matB
baddbmm.out	self	floats	f16 f32	f16 f32		jit	aclnnBaddbmm	bias
baddbmm_	batch1	floats	f16 f32	f16 f32	3	jit	aclnnBaddbmm	matA
baddbmm_	batch2	floats	f16 f32	f16 f32	3	jit	aclnnBaddbmm	matB
baddbmm_	self	floats	f16 f32	f16 f32		jit	aclnnBaddbmm	bias
batch_norm_backward_elemt	count	f16 f32 i32	f16 f32 i32	f16 f32 i32	8	jit	aclnnBatchNormElemtBackward	counter
batch_norm_backward_elemt	grad_out	floats	f16 f32	f16 f32	8	jit	aclnnBatchNormElemtBackward	gradOut
batch_norm_backward_elemt	input	floats	f16 f32	f16 f32	8	jit	aclnnBatchNormElemtBackward	input
batch_norm_backward_elemt	invstd	floats	f16 f32	f16 f32		jit	aclnnBatchNormElemtBackward	invstd
batch_norm_backward_elemt	mean	floats	f16 f32	f16 f32		jit	aclnnBatchNormElemtBackward	mean
batch_norm_backward_elemt	sum_dy	floats	f16 f32	f16 f32		jit	aclnnBatchNormElemtBackward	sumDy
batch_norm_backward_elemt	sum_dy_xmu	floats	f16 f32	f16 f32		jit	aclnnBatchNormElemtBackward	sumDyXmu
batch_norm_backward_elemt	weight	floats	f16 f32	f16 f32		jit	aclnnBatchNormElemtBackward	weight
batch_norm_backward_reduce	grad_out	?	?	?	8	jit	aclnnBatchNormReduceBackward	gradOut
batch_norm_backward_reduce	input	?	?	?	8	jit	aclnnBatchNormReduceBackward	input
batch_norm_elemt	bias	?	?	?	1	jit	aclnnBatchNormElemt	bias
batch_norm_elemt	input	?	?	?	8	jit	aclnnBatchNormElemt	input
batch_norm_elemt	invstd	?	?	?	1	jit	aclnnBatchNormElemt	invstd
batch_norm_elemt	mean	?	?	?	1	jit	aclnnBatchNormElemt	mean
batch_norm_elemt	weight	?	?	?	1	jit	aclnnBatchNormElemt	weight
batch_norm_gather_stats_with_counts	counts	floats	f16 f32	f16 f32	1	jit	aclnnBatchNormGatherStatsWithCounts	counts
batch_norm_gather_stats_with_counts	input	floats	f16 f32	f16 f32	8	jit	aclnnBatchNormGatherStatsWithCounts	input
batch_norm_gather_stats_with_counts	invstd	floats	f16 f32	f16 f32	2	jit	aclnnBatchNormGatherStatsWithCounts	invstd
batch_norm_gather_stats_with_counts	mean	floats	f16 f32	f16 f32	2	jit	aclnnBatchNormGatherStatsWithCounts	mean
batch_norm_gather_stats_with_counts	running_mean	floats	f16 f32	f16 f32		jit	aclnnBatchNormGatherStatsWithCounts	runningMean
batch_norm_gather_stats_with_counts	running_var	floats	f16 f32	f16 f32		jit	aclnnBatchNormGatherStatsWithCounts	runningVar
batch_norm_stats	input	f16 f32	f16 f32	f16 f32	8	jit	aclnnBatchNormStats	input	bf16
bernoulli.default	self	floats f64	?	f16 f32 f64	8	jit	aclnnInplaceBernoulliTensor	self
bernoulli.out	self	?	?	?				
bernoulli_	p	floats f64	?	f16 f32 f64	8	jit	aclnnInplaceBernoulliTensor	prob
bernoulli_.Tensor	self	floats f64 ints bool	?	f16 f32 f64 ints bool	8	jit	aclnnInplaceBernoulliTensor	self
bernoulli_.float	self	floats f64 ints bool	?	f16 f32 f64 ints bool	8	jit	aclnnInplaceBernoulli	self
binary_cross_entropy	self	floats	f16 f32	f16 f32		jit	aclnnBinaryCrossEntropy	self
binary_cross_entropy	target	floats	f16 f32	f16 f32		jit	aclnnBinaryCrossEntropy	target
binary_cross_entropy	weight	floats	f16 f32	f16 f32		jit	aclnnBinaryCrossEntropy	weight
binary_cross_entropy_backward	grad_output	floats	f16 f32	f16 f32		jit	aclnnBinaryCrossEntropyBackward	gradOutput
binary_cross_entropy_backward	self	floats	f16 f32	f16 f32		jit	aclnnBinaryCrossEntropyBackward	self
binary_cross_entropy_backward	target	floats	f16 f32	f16 f32		jit	aclnnBinaryCrossEntropyBackward	target
binary_cross_entropy_backward	weight	floats	f16 f32	f16 f32		jit	aclnnBinaryCrossEntropyBackward	weightOptional
binary_cross_entropy_with_logits	pos_weight	?	?	?	8	jit	aclnnBinaryCrossEntropyWithLogits	posWeightOptional
binary_cross_entropy_with_logits	self	floats	f16 f32	f16 f32	8	jit	aclnnBinaryCrossEntropyWithLogits	self
binary_cross_entropy_with_logits	target	floats	f16 f32	f16 f32	8	jit	aclnnBinaryCrossEntropyWithLogits	target
binary_cross_entropy_with_logits	weight	?	?	?	8	jit	aclnnBinaryCrossEntropyWithLogits	weightOptional
bincount	self	ints	ints	ints	1	jit	aclnnBincount	self
bincount	weights	f16 f32 f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool		jit	aclnnBincount	weights
bitwise_and.Scalar	self	ints bool	ints bool	ints bool	8	jit	aclnnBitwiseAndScalar	self
bitwise_and.Scalar_out	self	ints bool	ints bool	ints bool	8	jit	aclnnBitwiseAndScalar	self
bitwise_and.Tensor	other	ints bool	ints bool	ints bool	8	jit	aclnnBitwiseAndTensor	other
bitwise_and.Tensor	self	ints bool	ints bool	ints bool	8	jit	aclnnBitwiseAndTensor	self
bitwise_and.Tensor_out	other	ints bool	ints bool	ints bool	8	jit	aclnnBitwiseAndTensor	other
bitwise_and.Tensor_out	self	ints bool	ints bool	ints bool	8	jit	aclnnBitwiseAndTensor	self
bitwise_and_	other	ints bool	ints bool	ints bool	8	jit	aclnnInplaceBitwiseAndTensor	other
bitwise_and_.Scalar	self	ints bool	ints bool	ints bool	8	jit	aclnnInplaceBitwiseAndScalar	self
bitwise_and_.Tensor	self	ints bool	ints bool	ints bool	8	jit	aclnnInplaceBitwiseAndTensor	self
bitwise_left_shift.Tensor	other	ints	ints	ints	8	jit	aclnnLeftShift	shiftBits
bitwise_left_shift.Tensor	self	ints	ints	ints	8	jit	aclnnLeftShift	self
bitwise_left_shift.Tensor_out	other	ints	ints	ints	8	jit	aclnnLeftShift	shiftBits
bitwise_left_shift.Tensor_out	self	ints	ints	ints	8	jit	aclnnLeftShift	self
bitwise_left_shift_	other	ints	ints	ints	8	jit	aclnnLeftShift	shiftBits
bitwise_left_shift_.Tensor	self	ints	ints	ints	8	jit	aclnnLeftShift	self
bitwise_left_shift_.Tensor_Scalar	self	?	?	?				
bitwise_not	self	ints bool	ints bool	ints bool	8	jit	aclnnBitwiseNot	self
bitwise_not_	self	ints bool	ints bool	ints bool	8	jit	aclnnBitwiseNot	self
bitwise_or.Scalar	self	ints bool	ints bool	ints bool	8	jit	aclnnBitwiseOrScalar	self
bitwise_or.Scalar_out	self	ints bool	ints bool	ints bool	8	jit	aclnnBitwiseOrScalar	self
bitwise_or.Tensor	other	ints bool	ints bool	ints bool	8	jit	aclnnBitwiseOrTensor	other
bitwise_or.Tensor	self	ints bool	ints bool	ints bool	8	jit	aclnnBitwiseOrTensor	self
bitwise_or.Tensor_out	other	ints bool	ints bool	ints bool	8	jit	aclnnBitwiseOrTensor	other
bitwise_or.Tensor_out	self	ints bool	ints bool	ints bool	8	jit	aclnnBitwiseOrTensor	self
bitwise_or_	other	ints bool	ints bool	ints bool	8	jit	aclnnBitwiseOrTensor	other
bitwise_or_.Scalar	self	?	?	?				
bitwise_or_.Tensor	self	ints bool	ints bool	ints bool	8	jit	aclnnBitwiseOrTensor	self
bitwise_right_shift.Tensor	other	ints	ints	ints	8	jit	aclnnRightShift	shiftBits
bitwise_right_shift.Tensor	self	ints	ints	ints	8	jit	aclnnRightShift	input
bitwise_right_shift.Tensor_out	other	ints	ints	ints	8	jit	aclnnRightShift	shiftBits
bitwise_right_shift.Tensor_out	self	ints	ints	ints	8	jit	aclnnRightShift	input
bitwise_right_shift_	other	ints	ints	ints	8	jit	aclnnRightShift	shiftBits
bitwise_right_shift_.Tensor	self	ints	ints	ints	8	jit	aclnnRightShift	input
bitwise_right_shift_.Tensor_Scalar	self	?	?	?				
bitwise_xor.Scalar	self	ints bool	ints bool	ints bool	8	jit	aclnnBitwiseXorScalar	self
bitwise_xor.Scalar_out	self	ints bool	ints bool	ints bool	8	jit	aclnnBitwiseXorScalar	self
bitwise_xor.Tensor	other	ints bool	ints bool	ints bool	8	jit	aclnnBitwiseXorTensor	other
bitwise_xor.Tensor	self	ints bool	ints bool	ints bool	8	jit	aclnnBitwiseXorTensor	self
bitwise_xor.Tensor_out	other	ints bool	ints bool	ints bool	8	jit	aclnnBitwiseXorTensor	other
bitwise_xor.Tensor_out	self	ints bool	ints bool	ints bool	8	jit	aclnnBitwiseXorTensor	self
bitwise_xor_	other	ints bool	ints bool	ints bool	8	jit	aclnnInplaceBitwiseXorTensor	other
bitwise_xor_.Scalar	self	ints bool	ints bool	ints bool	8	jit	aclnnInplaceBitwiseXorScalar	self
bitwise_xor_.Tensor	self	ints bool	ints bool	ints bool	8	jit	aclnnInplaceBitwiseXorTensor	self
bmm.default	mat2	floats	f16 f32	f16 f32	3	jit	aclnnBatchMatMul	matB
bmm.default	self	floats	f16 f32	f16 f32	3	jit	aclnnBatchMatMul	matA
bmm.dtype	mat2	floats	f16 f32	f16 f32	3		aclnnBatchMatMul	matB
bmm.dtype	self	floats	f16 f32	f16 f32	3		aclnnBatchMatMul	matA
bmm.dtype_out	mat2	floats	f16 f32	f16 f32	3		aclnnBatchMatMul	matB
bmm.dtype_out	self	floats	f16 f32	f16 f32	3		aclnnBatchMatMul	matA
bmm.out	mat2	floats	f16 f32	f16 f32	3	jit	aclnnBatchMatMul	matB
bmm.out	self	floats	f16 f32	f16 f32	3	jit	aclnnBatchMatMul	matA
bucketize	self	f16 f32 f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	8	jit	aclnnSearchSorted	self	bf16
bucketize.Scalar	boundaries	f16 f32 f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	1	jit	aclnnSearchSorteds	sortedSequence	bf16
bucketize.Tensor	boundaries	f16 f32 f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	1	jit	aclnnSearchSorted	sortedSequence	bf16
bucketize.Tensor_out	boundaries	f16 f32 f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	1	jit	aclnnSearchSorted	sortedSequence	bf16
cat	tensors	floats f64 ints bool c64	f16 f32 f64 ints bool c64	f16 f32 f64 ints bool c64	8	jit	aclnnCat	tensors
cdist	x1	floats	?	?	8	jit	aclnnCdist	x1
cdist	x2	floats	?	?	8	jit	aclnnCdist	x2
ceil	self	floats f64 ints	f16 f32 f64 ints	f16 f32 f64 ints		jit	aclnnCeil	self
ceil_	self	floats f64 ints	f16 f32 f64 ints	f16 f32 f64 ints		jit	aclnnCeil	self
celu	self	floats	f16 f32	f16 f32	8	jit	aclnnCelu	self
celu_	self	floats	f16 f32	f16 f32	8	jit	aclnnInplaceCelu	self
channel_shuffle	self	?	?	?	7	jit	aclnnChannelShuffle	self
clamp	max	?	?	?	8	jit	aclnnClampTensor	clipValueMax
clamp	min	?	?	?	8	jit	aclnnClampTensor	clipValueMin
clamp.Tensor	self	floats f64 ints	floats f64 ints	floats f64 ints	8	jit	aclnnClampTensor	self
clamp.Tensor_out	self	floats f64 ints	floats f64 ints	floats f64 ints	8	jit	aclnnClampTensor	self
clamp.default	self	floats f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	8	jit	aclnnClamp	self	bool
clamp.out	self	floats f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	8	jit	aclnnClamp	self	bool
clamp_	max	?	?	?	8	jit	aclnnClampTensor	clipValueMax
clamp_	min	?	?	?	8	jit	aclnnClampTensor	clipValueMin
clamp_.Tensor	self	floats f64 ints	floats f64 ints	floats f64 ints	8	jit	aclnnClampTensor	self
clamp_.default	self	floats f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	8	jit	aclnnClamp	self	bool
clamp_max	max	?	?	?	8	jit	aclnnClampMaxTensor	max
clamp_max.Tensor	self	floats f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	8	jit	aclnnClampMaxTensor	self	bool
clamp_max.Tensor_out	self	floats f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	8	jit	aclnnClampMaxTensor	self	bool
clamp_max.default	self	floats f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	8	jit	aclnnClampMax	self
clamp_max.out	self	floats f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	8	jit	aclnnClampMax	self
clamp_max_	max	?	?	?	8	jit	aclnnInplaceClampMaxTensor	max
clamp_max_.Tensor	self	floats f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	8	jit	aclnnInplaceClampMaxTensor	self	bool
clamp_max_.default	self	floats f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	8	jit	aclnnInplaceClampMax	self
clamp_min	min	?	?	?	8	jit	aclnnClampMinTensor	clipValueMin
clamp_min.Tensor	self	floats f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	8	jit	aclnnClampMinTensor	self	bool
clamp_min.Tensor_out	self	floats f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	8	jit	aclnnClampMinTensor	self	bool
clamp_min.default	self	floats f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	8	jit	aclnnClampMin	self	bool
clamp_min.out	self	floats f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	8	jit	aclnnClampMin	self	bool
clamp_min_	min	?	?	?	8	jit	aclnnInplaceClampMinTensor	clipValueMin
clamp_min_.Tensor	self	floats f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	8	jit	aclnnInplaceClampMinTensor	self	bool
clamp_min_.default	self	floats f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	8	jit	aclnnClampMin	self	bool
clone	self	floats f64 ints bool complex	floats f64 ints bool complex	floats f64 ints bool complex	8	jit	aclnnInplaceCopy	self
col2im	self	floats	f16 f32	f16 f32	3	jit	aclnnIm2colBackward	gradOutput
complex	imag	f16 f32 f64	f16 f32 f64	f16 f32 f64	8	jit	aclnnComplex	imag
complex	real	f16 f32 f64	f16 f32 f64	f16 f32 f64	8	jit	aclnnComplex	real
constant_pad_nd	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnConstantPadNd	self
convolution	bias	floats	f16 f32	f16 f32		jit	aclnnConvolution	bias
convolution	input	floats	f16 f32	f16 f32		jit	aclnnConvolution	x
convolution	weight	floats	f16 f32	f16 f32		jit	aclnnConvolution	filter
convolution_backward	grad_output	floats	f16 f32	f16 f32		jit	aclnnConvolutionBackward	inputTensor
convolution_backward	input	floats	f16 f32	f16 f32		jit	aclnnConvolutionBackward	inputTensor
convolution_backward	weight	floats	f16 f32	f16 f32		jit	aclnnConvolutionBackward	inputTensor
copy_	self	floats f64 ints bool complex	floats f64 ints bool complex	floats f64 ints bool complex	8	jit	aclnnInplaceCopy	self
copy_	src	floats f64 ints bool complex	floats f64 ints bool complex	floats f64 ints bool complex	8	jit	aclnnInplaceCopy	src
cos	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnCos	input
cos_	self	floats f64 complex	f16 f32 f64 complex	f16 f32 f64 complex	8	jit	aclnnInplaceCos	selfRef
cosh	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnCosh	self
cosh_	self	floats f64 complex	f16 f32 f64 complex	f16 f32 f64 complex	8	jit	aclnnInplaceCosh	selfRef
cumprod	self	floats f64 ints	floats f64 ints	floats f64 ints		jit	aclnnCumprod	input
cumprod_	self	floats f64 ints	floats f64 ints	floats f64 ints		jit	aclnnCumprod	input
cumsum	self	?	?	?	8	jit	aclnnCumsum	self
cumsum.default	dtype	floats f64 ints complex	f16 f32 f64 ints complex	f16 f32 f64 ints complex		jit	aclnnCumsum	out
cumsum.out	dtype	?	?	?				
cumsum_	dtype	?	?	?				
cumsum_	self	?	?	?	8	jit	aclnnCumsum	self
div.Scalar	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnDivs	self
div.Scalar_mode	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnDivMods	self
div.Tensor	other	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnDiv	other
div.Tensor	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnDiv	self
div.Tensor_mode	other	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnDivMod	other
div.Tensor_mode	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnDivMod	self
div.out	other	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnDiv	other
div.out	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnDiv	self
div.out_mode	other	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnDivMod	other
div.out_mode	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnDivMod	self
div_.Scalar	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplaceDivs	self
div_.Scalar_mode	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplaceDivMods	self
div_.Tensor	other	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplaceDiv	other
div_.Tensor	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplaceDiv	self
div_.Tensor_mode	other	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplaceDivMod	other
div_.Tensor_mode	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplaceDivMod	self
dot	self	floats i8 u8 i32	f16 f32 i8 u8 i32	f16 f32 i8 u8 i32	1	jit	aclnnDot	self
dot	tensor	?	?	?	1	jit	aclnnDot	tensor
elu	self	floats f64	floats f64	floats f64	8	jit	aclnnElu	self
elu_	self	floats f64	floats f64	floats f64	8	jit	aclnnInplaceElu	self
elu_backward	grad_output	floats	f16 f32	f16 f32	8	jit	aclnnEluBackward	gradOutput
embedding	indices	i32 i64	i32 i64	i32 i64	8	jit	aclnnEmbedding	indices
embedding	weight	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnEmbedding	weight
embedding_dense_backward	grad_output	floats	f16 f32	f16 f32	8	jit	aclnnEmbeddingDenseBackward	grad
embedding_dense_backward	indices	f16 f32 f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnEmbeddingDenseBackward	indices
embedding_renorm_	indices	i32 i64	i32 i64	i32 i64	8	jit	aclnnEmbeddingRenorm	indices
embedding_renorm_	self	floats	f16 f32	f16 f32	2	jit	aclnnEmbeddingRenorm	self
eq	other	floats f64 ints bool complex	floats f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnEqTensor	other
eq.Scalar	self	floats f64 ints bool complex	floats f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnEqScalar	self
eq.Scalar_out	self	floats f64 ints bool complex	floats f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnEqScalar	self
eq.Tensor	self	floats f64 ints bool complex	floats f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnEqTensor	self
eq.Tensor_out	self	floats f64 ints bool complex	floats f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnEqTensor	self
eq_	other	floats f64 ints bool complex	floats f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplaceEqTensor	other
eq_.Scalar	self	floats f64 ints bool complex	floats f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplaceEqScalar	self
eq_.Tensor	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplaceEqTensor	out
equal	self+other	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool		jit	aclnnEqual	self
erf	self	floats f64 i64 bool	f16 f32 f64 i64 bool	f16 f32 f64 i64 bool	8	jit	aclnnErf	self
erf_	self	floats f64	f16 f32 f64	f16 f32 f64	8	jit	aclnnInplaceErf	selfRef
erfc	self	floats f64 i64 bool	f16 f32 f64 i64 bool	f16 f32 f64 i64 bool	8	jit	aclnnErfc	self
erfc_	self	floats f64	f16 f32 f64	f16 f32 f64	8	jit	aclnnInplaceErfc	selfRef
erfinv	self	floats ints bool	f16 f32 ints bool	f16 f32 ints bool	8	jit	aclnnErfinv	self
erfinv_	self	floats	f16 f32	f16 f32	8	jit	aclnnInplaceErfinv	self
exp	self	floats f64 i64 bool complex	f16 f32 f64 i64 bool complex	f16 f32 f64 i64 bool complex	8	jit	aclnnExp	self
exp_	self	floats f64 complex	f16 f32 f64 complex	f16 f32 f64 complex	8	jit	aclnnInplaceExp	selfRef
exp2	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnExp2	self
exp2_	self	floats f64	f16 f32 f64	f16 f32 f64	8	jit	aclnnInplaceExp2	self
expm1	self	floats i64 bool	f16 f32 i64 bool	f16 f32 i64 bool	8	jit	aclnnExpm1	self
expm1_	self	floats	f16 f32	f16 f32	8	jit	aclnnInplaceExpm1	selfRef
eye	dtype	floats ints bool	f16 f32 ints bool	f16 f32 ints bool		jit	aclnnEye	out
eye	out	floats ints bool	f16 f32 ints bool	f16 f32 ints bool		jit	aclnnEye	out
fill_diagonal_	self	floats f64 ints bool c64	floats f64 ints bool c64	f16 f32 f64 ints bool	8	jit	aclnnInplaceFillDiagonal	selfRef
flip	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnFlip	self
floor	self	floats f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	8	jit	aclnnFloor	self
floor_	self	floats f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	8	jit	aclnnInplaceFloor	self
floor_divide	other	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnFloorDivide	other
floor_divide.Scalar	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnFloorDivides	self
floor_divide.default	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnFloorDivide	self
floor_divide.out	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnFloorDivide	self
floor_divide_	other	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnInplaceFloorDivide	other
floor_divide_.Scalar	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnInplaceFloorDivides	self
floor_divide_.Tensor	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnInplaceFloorDivide	self
fmod	other	floats f64 i8 u8 i32 i64	floats f64 i8 u8 i32 i64	floats f64 i8 u8 i32 i64	8	jit	aclnnFmodTensor	other
fmod.Scalar	self	floats f64 i8 u8 i32 i64	f16 f32 f64 i8 u8 i32 i64	f16 f32 f64 i8 u8 i32 i64	8	jit	aclnnFmodScalar	self
fmod.Scalar_out	self	floats f64 i8 u8 i32 i64	f16 f32 f64 i8 u8 i32 i64	f16 f32 f64 i8 u8 i32 i64	8	jit	aclnnFmodScalar	self
fmod.Tensor	self	floats f64 i8 u8 i32 i64	floats f64 i8 u8 i32 i64	floats f64 i8 u8 i32 i64	8	jit	aclnnFmodTensor	self
fmod.Tensor_out	self	floats f64 i8 u8 i32 i64	floats f64 i8 u8 i32 i64	floats f64 i8 u8 i32 i64	8	jit	aclnnFmodTensor	self
fmod_	other	floats f64 i8 u8 i32 i64	f16 f32 f64 i8 u8 i32 i64	f16 f32 f64 i8 u8 i32 i64	8	jit	aclnnInplaceFmodTensor	other
fmod_.Scalar	self	floats f64 i8 u8 i32 i64	f16 f32 f64 i8 u8 i32 i64	f16 f32 f64 i8 u8 i32 i64	8	jit	aclnnInplaceFmodScalar	self
fmod_.Tensor	self	floats f64 i8 u8 i32 i64	f16 f32 f64 i8 u8 i32 i64	f16 f32 f64 i8 u8 i32 i64	8	jit	aclnnInplaceFmodTensor	self
frac	self	floats ints	f16 f32 ints	f16 f32 ints	8	jit	aclnnFrac	input
frac_	self	floats ints	f16 f32 ints	f16 f32 ints	8	jit	aclnnInplaceFrac	input
gather	index	i32 i64	i32 i64	i32 i64	8	jit	aclnnGather	index
gather	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnGather	self
gcd	other	?	?	?	8	jit	aclnnGcd	other
gcd	self+other	ints	ints	ints	8	jit	aclnnGcd	self
gcd_	other	?	?	?	8	jit	aclnnGcd	other
gcd_	self+other	ints	ints	ints	8	jit	aclnnGcd	self
ge.Scalar	self	?	?	?	8	jit	aclnnGeScalar	self
ge.Scalar_out	self	?	?	?	8	jit	aclnnGeScalar	self
ge.Tensor	self+other	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnGeTensor	self
ge.Tensor_out	other	?	?	?	8	jit	aclnnGeTensor	other
ge.Tensor_out	self+other	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnGeTensor	self
ge_	other	?	?	?	8	jit	aclnnInplaceGeTensor	other
ge_.Scalar	self	?	?	?	8	jit	aclnnInplaceGeScalar	selfRef
ge_.Tensor	self+other	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnInplaceGeTensor	selfRef
gelu	self	floats	f16 f32	f16 f32		jit	aclnnGelu	self
gelu_	self	floats	f16 f32	f16 f32		jit	aclnnGelu	self
gelu_backward.default	grad_output+self	floats	f16 f32	f16 f32		jit	aclnnGeluBackward	gradOutput
gelu_backward.grad_input	grad_output	?	?	?				
glu	self	floats f64	f16 f32 f64	f16 f32 f64	8	jit	aclnnGlu	self
glu_backward	grad_output	?	?	?	8	jit	aclnnGluBackward	gradOut
glu_backward	self	floats f64	f16 f32 f64	f16 f32 f64	8	jit	aclnnGluBackward	self
grid_sampler_2d	grid	?	?	?	4	jit	aclnnGridSampler2D	grid
grid_sampler_2d	input	floats f64	floats f64	floats f64	4	jit	aclnnGridSampler2D	input
grid_sampler_3d	grid	?	?	?	5	jit	aclnnGridSampler3D	grid
grid_sampler_3d	input	floats f64	f16 f32 f64	floats f64	5	jit	aclnnGridSampler3D	input
gt	other	floats f64 ints bool complex	floats f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnGtTensor	other
gt.Scalar	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnGtScalar	self
gt.Scalar_out	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnGtScalar	self
gt.Tensor	self+other	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnGtTensor	self
gt.Tensor_out	self+other	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnGtTensor	self
gt_	other	floats f64 ints bool complex	floats f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplaceGtTensor	other
gt_.Scalar	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnInplaceGtScalar	self
gt_.Tensor	self+other	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnInplaceGtTensor	out
hardshrink	self	floats	f16 f32	f16 f32	8	jit	aclnnHardshrink	self
hardshrink_backward	grad_out	floats	f16 f32	f16 f32	8	jit	aclnnHardshrinkBackward	gradOutput
hardshrink_backward	self	floats	f16 f32	f16 f32	8	jit	aclnnHardshrinkBackward	self
hardsigmoid	self	floats i32	f16 f32 i32	f16 f32 i32	8	jit	aclnnHardsigmoid	self
hardsigmoid_	self	floats i32	f16 f32 i32	f16 f32 i32	8	jit	aclnnInplaceHardsigmoid	self
hardsigmoid_backward.default	grad_output	floats	f16 f32	f16 f32	8	jit	aclnnHardsigmoidBackward	gradOutput
hardsigmoid_backward.default	self	floats	f16 f32	f16 f32	8	jit	aclnnHardsigmoidBackward	self
hardsigmoid_backward.grad_input	grad_output	?	?	?				
hardsigmoid_backward.grad_input	self	?	?	?				
hardswish	self	floats	f16 f32	f16 f32		jit	aclnnHardswish	self
hardswish_	self	floats	f16 f32	floats		jit	aclnnInplaceHardswish	self
hardswish_backward	grad_output	floats	f16 f32	f16 f32	8	jit	aclnnHardswishBackwardV2	gradOutput
hardswish_backward	self	floats	f16 f32	f16 f32	8	jit	aclnnHardswishBackwardV2	self
hardtanh	self	floats f64 ints	floats f64 ints	floats f64 ints	8	jit	aclnnHardtanh	self
hardtanh_	self	floats f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	8	jit	aclnnInplaceHardtanh	self
hardtanh_backward	grad_output	floats	f16 f32	f16 f32	8	jit	aclnnHardtanhBackward	gradOutput
hardtanh_backward	self	floats	f16 f32	f16 f32	8	jit	aclnnHardtanhBackward	self
histc	self	f16 f32 ints	f16 f32 ints	f16 f32 ints	8	jit	aclnnHistc	self
im2col	self	floats	?	?		jit	aclnnIm2col	self	f64 ints bool c64
index.Tensor	self	floats f64 ints bool	floats f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnIndex	self	c64
index.Tensor_out	self	?	?	?				
index_add	index	i32 i64	i32 i64	i32 i64		jit	aclnnIndexAdd	index
index_add	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnIndexAdd	self
index_add_	index	i32 i64	i32 i64	i32 i64		jit	aclnnIndexAdd	index
index_add_	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnIndexAdd	self
index_copy.default	index	i32 i64	i32 i64	i32 i64	1	jit	aclnnIndexCopy	index
index_copy.default	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnIndexCopy	self
index_copy.default	source	?	?	?	8	jit	aclnnIndexCopy	source
index_copy.out	index	i32 i64	i32 i64	i32 i64	1	jit	aclnnIndexCopy	index
index_copy.out	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnIndexCopy	self
index_copy.out	source	?	?	?	8		aclnnIndexCopy	source
index_copy_	index	i32 i64	i32 i64	i32 i64	1	jit	aclnnInplaceIndexCopy	index
index_copy_	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplaceIndexCopy	self
index_copy_	source	?	?	?	8	jit	aclnnInplaceIndexCopy	source
index_fill	index	i32 i64	floats f64 ints bool complex	floats f64 ints bool complex		jit	aclnnIndexFill	index
index_fill	self	floats i32 i64 bool	?	?	8	jit	aclnnIndexFill	self	f64 i8 u8 i16
index_fill_	index	i32 i64	floats f64 ints bool complex	floats f64 ints bool complex		jit	aclnnInplaceIndexFill	index
index_fill_	self	floats i32 i64 bool	?	?	8	jit	aclnnInplaceIndexFill	self	f64 i8 u8 i16
index_put	self	floats f64 ints bool	floats f64 ints bool	f16 f32 f64 ints bool		jit	aclnnIndexPutImpl	self
index_put_	self	floats f64 ints bool	floats f64 ints bool	f16 f32 f64 ints bool		jit	aclnnIndexPutImpl	self
index_select	index	i32 i64	i32 i64	i32 i64	1	jit	aclnnIndexSelect	index
index_select	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnIndexSelect	self
inverse	self	f16 f32 f64 complex	f16 f32 f64 complex	f16 f32 f64 complex	8	jit	aclnnInverse	self
isclose	other	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnIsClose	other
isclose	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnIsClose	self
isfinite	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnIsFinite	self
isin.Scalar_Tensor	test_elements	floats f64 ints bool complex	f16 f32 f64 ints	f16 f32 f64 ints bool	8	jit	aclnnIsInScalarTensor	testElements
isin.Scalar_Tensor_out	test_elements	floats f64 ints bool complex	f16 f32 f64 ints	f16 f32 f64 ints bool	8	jit	aclnnIsInScalarTensor	testElements
isin.Tensor_Scalar	elements	floats f64 ints bool complex	f16 f32 f64 ints	f16 f32 f64 ints bool	8	jit	aclnnIsInTensorScalar	element
isin.Tensor_Scalar_out	elements	floats f64 ints bool complex	f16 f32 f64 ints	f16 f32 f64 ints bool	8	jit	aclnnIsInTensorScalar	element
isin.Tensor_Tensor_out	elements	?	?	?				
isin.Tensor_Tensor_out	test_elements	?	?	?				
isneginf	self	floats f64 ints bool	f16 f32 f64 ints bool	?	8	jit	aclnnIsNegInf	self
isposinf	self	floats f64 ints bool	f16 f32 f64 ints bool	?	8	jit	aclnnIsPosInf	self
kl_div	self	floats	f16 f32	f16 f32	8	jit	aclnnKlDiv	self
kl_div	target	floats	f16 f32	f16 f32	8	jit	aclnnKlDiv	target
kthvalue	self	floats ints	f16 f32 ints	f16 f32 ints	8	jit	aclnnKthvalue	self
l1_loss	self+target	floats i64	floats i64	floats i64	8	jit	aclnnL1Loss	self
l1_loss	target	?	?	?	8	jit	aclnnL1Loss	target
le	other	?	?	?	8	jit	aclnnLeTensor	other
le.Scalar	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnLeScalar	self
le.Scalar_out	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnLeScalar	self
le.Tensor	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnLeTensor	self
le.Tensor_out	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnLeTensor	self
le_	other	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnInplaceLeTensor	other
le_.Scalar	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnInplaceLeScalar	self
le_.Tensor	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnInplaceLeTensor	self
leaky_relu	self	floats f64	f16 f32 f64	floats f64	8	jit	aclnnLeakyRelu	self
leaky_relu_	self	floats f64	f16 f32 f64	f16 f32 f64	8	jit	aclnnInplaceLeakyRelu	self
leaky_relu_backward.default	grad_output	floats f64	f16 f32 f64	f16 f32 f64	8	jit	aclnnLeakyReluBackward	gradOutput
leaky_relu_backward.default	self	floats f64	f16 f32 f64	f16 f32 f64	8	jit	aclnnLeakyReluBackward	self
leaky_relu_backward.grad_input	grad_output	floats f64	f16 f32 f64	f16 f32 f64	8		aclnnLeakyReluBackward	gradOutput
leaky_relu_backward.grad_input	self	floats f64	f16 f32 f64	f16 f32 f64	8		aclnnLeakyReluBackward	self
lerp.Scalar	end	floats	f16 f32	f16 f32		jit	aclnnLerps	end
lerp.Scalar	self	floats	f16 f32	f16 f32		jit	aclnnLerps	self
lerp.Scalar_out	end	floats	f16 f32	f16 f32		jit	aclnnLerps	end
lerp.Scalar_out	self	floats	f16 f32	f16 f32		jit	aclnnLerps	self
lerp.Tensor	self	floats	f16 f32	f16 f32		jit	aclnnLerp	self
lerp.Tensor_out	end	?	?	?				
lerp.Tensor_out	self	floats	f16 f32	f16 f32		jit	aclnnLerp	self
lerp_.Scalar	end	floats	f16 f32	f16 f32		jit	aclnnInplaceLerps	end
lerp_.Scalar	self	floats	f16 f32	f16 f32		jit	aclnnInplaceLerps	selfRef
lerp_.Tensor	end	?	?	?				
lerp_.Tensor	self	floats	f16 f32	f16 f32		jit	aclnnInplaceLerp	self
linalg_cholesky	self	floats	?	?			aclnnLinalgCholesky	self
linalg_cross	other	?	?	?	8	jit	aclnnLinalgCross	other
linalg_cross	self	floats f64 ints complex	floats f64 ints complex	f16 f32 f64 ints complex	8	jit	aclnnLinalgCross	self
linalg_qr	A	f16 f32 f64 complex	f16 f32 f64 complex	f16 f32 f64 complex	8	jit	aclnnLinalgQr	self
linspace	out	floats f64 ints	f16 f32 f64 i8 u8 i32	f16 f32 f64 i8 u8 i32		jit	aclnnLinspace	out
linspace.default	dtype	floats f64 ints	f16 f32 f64 i8 u8 i32	f16 f32 f64 i8 u8 i32		jit	aclnnLinspace	out
log	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnLog	self
log_	self	floats f64 complex	f16 f32 f64 complex	f16 f32 f64 complex	8	jit	aclnnInplaceLog	selfRef
log10	self	floats f64 ints bool complex	?	?	8	jit	aclnnLog10	self
log10_	self	floats f64 complex	f16 f32 f64 complex	f16 f32 f64 complex	8	jit	aclnnInplaceLog10	selfRef
log1p	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnLog1p	self
log1p_	self	floats f64	f16 f32 f64	f16 f32 f64	8	jit	aclnnInplaceLog1p	selfRef
log2	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnLog2	self
log2_	self	floats f64 complex	f16 f32 f64 complex	f16 f32 f64 complex	8	jit	aclnnInplaceLog2	selfRef
log_sigmoid_backward	grad_output	floats	f16 f32	f16 f32		jit	aclnnLogSigmoidBackward	gradOutput
log_sigmoid_backward	self	floats	f16 f32	f16 f32		jit	aclnnLogSigmoidBackward	self
log_sigmoid_forward	self	floats	f16 f32	f16 f32		jit	aclnnLogSigmoidForward	self
logaddexp	other	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnLogAddExp	other
logaddexp	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnLogAddExp	self
logaddexp2	other	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnLogAddExp2	other
logaddexp2	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnLogAddExp2	self
logical_and	other	floats f64 ints bool complex	?	?	8	jit	aclnnLogicalAnd	other
logical_and	self	floats f64 ints bool complex	?	?	8	jit	aclnnLogicalAnd	self
logical_and_	other	floats f64 ints bool complex	?	?	8	jit	aclnnInplaceLogicalAnd	other
logical_and_	self	floats f64 ints bool complex	?	?	8	jit	aclnnInplaceLogicalAnd	selfRef
logical_not	self	floats f64 ints bool	floats f64 ints bool	floats f64 ints bool		jit	aclnnLogicalNot	self
logical_not_	self	floats f64 ints bool	floats f64 ints bool	floats f64 ints bool		jit	aclnnInplaceLogicalNot	self
logical_or	other	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnLogicalOr	other
logical_or	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnLogicalOr	self
logical_or_	other	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplaceLogicalOr	other
logical_or_	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplaceLogicalOr	selfRef
logical_xor	other	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnLogicalXor	other
logical_xor	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnLogicalXor	self
logical_xor_	other	?	?	?				
logical_xor_	self	?	?	?				
logspace	out	floats	floats	floats		jit	aclnnLogSpace	result
logsumexp	self	floats ints bool	f16 f32 ints bool	f16 f32 ints bool	8	jit	aclnnLogSumExp	self
lt	other	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnLtTensor	other
lt.Scalar	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnLtScalar	self
lt.Scalar_out	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnLtScalar	self
lt.Tensor	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnLtTensor	self
lt.Tensor_out	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnLtTensor	self
lt_	other	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnInplaceLtTensor	other
lt_.Scalar	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnInplaceLtScalar	self
lt_.Tensor	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnInplaceLtTensor	self
masked_fill_.Scalar	mask	bool	bool	bool	8	jit	aclnnInplaceMaskedFillScalar	mask
masked_fill_.Scalar	self	floats i8 i32 i64 bool	f16 f32 i8 i32 i64 bool	f16 f32 i8 i32 i64 bool	8	jit	aclnnInplaceMaskedFillScalar	selfRef
masked_fill_.Tensor	mask	bool	bool	bool	8	jit	aclnnInplaceMaskedFillTensor	mask
masked_fill_.Tensor	self	floats i8 i32 i64 bool	f16 f32 i8 i32 i64 bool	f16 f32 i8 i32 i64 bool	8	jit	aclnnInplaceMaskedFillTensor	selfRef
masked_scatter_	mask	u8 bool	u8 bool	u8 bool	8	jit	aclnnInplaceMaskedScatter	mask
masked_scatter_	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnInplaceMaskedScatter	selfRef
masked_scatter_	source	?	?	?	8	jit	aclnnInplaceMaskedScatter	source
masked_select	mask	u8 bool	u8 bool	u8 bool	8	jit	aclnnMaskedSelect	mask
masked_select	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnMaskedSelect	self
matmul	other	floats	f16 f32	f16 f32	6	jit	aclnnMatmul	matB
matmul	self	floats	f16 f32	f16 f32	6	jit	aclnnMatmul	matA
max.default	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnMax	self
max.dim	self	floats i64 bool	f16 f32 i64 bool	f16 f32 i64 bool	8	jit	aclnnMaxDim	self	i32
max.dim_max	self	floats i64 bool	f16 f32 i64 bool	f16 f32 i64 bool	8	jit	aclnnMaxDim	self	i32
max.out	other	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnMaximum	other
max.out	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnMaximum	self
max.unary_out	self	?	?	?				
max_pool2d_with_indices	self	floats	?	f16 f32	4	jit	aclnnMaxPool2dWithMask	self
max_pool2d_with_indices_backward	grad_output	?	?	?	4	jit	aclnnMaxPool2dWithMaskBackward	gradOutput
max_pool2d_with_indices_backward	self	floats	?	floats	4	jit	aclnnMaxPool2dWithMaskBackward	self
max_pool3d_with_indices	self	floats	?	?		jit	aclnnMaxPool3dWithArgmax	self
max_pool3d_with_indices_backward.default	self	floats	?	?		jit	aclnnMaxPool3dWithArgmaxBackward	self
max_pool3d_with_indices_backward.grad_input	self	?	?	?				
max_unpool2d	indices	i32 i64	i32 i64	i32 i64		jit	aclnnMaxUnpool2d	indices
max_unpool2d	self	f16 f32 f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	4	jit	aclnnMaxUnpool2d	self
max_unpool3d	indices	i32 i64	i32 i64	i32 i64		jit	aclnnMaxUnpool3d	indices
max_unpool3d	self	f16 f32 f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	5	jit	aclnnMaxUnpool3d	self
maximum	other	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnMaximum	other
maximum	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnMaximum	self
mean	self	floats f64 ints complex	f16 f32 f64 ints complex	f16 f32 f64 ints complex	8	jit	aclnnMean	self
mean.default	dtype	floats f64 ints complex	f16 f32 f64 ints complex	f16 f32 f64 ints complex		jit	aclnnMean	out
mean.dim	dtype	floats f64 ints complex	f16 f32 f64 ints complex	f16 f32 f64 ints complex		jit	aclnnMean	out
mean.out	dtype	?	?	?				
median.default	self	floats ints	floats ints	floats ints	8	jit	aclnnMedian	self
median.dim	self	floats ints	f16 f32 ints	f16 f32 ints	8	jit	aclnnMedianDim	self
median.dim_values	self	floats ints	f16 f32 ints	f16 f32 ints	8	jit	aclnnMedianDim	self
min.default	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnMin	self
min.dim	self	floats i64 bool	f16 f32 i64 bool	f16 f32 i64 bool	8	jit	aclnnMinDim	self	i32
min.dim_min	self	floats i64 bool	f16 f32 i64 bool	f16 f32 i64 bool	8	jit	aclnnMinDim	self	i32
min.out	other	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnMinimum	other
min.out	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnMinimum	self
min.unary_out	self	?	?	?				
minimum	other	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnMinimum	other
minimum	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnMinimum	self
mish	self	floats	f16 f32	f16 f32	8	jit	aclnnMish	self
mish_	self	floats	f16 f32	f16 f32	8	jit	aclnnInplaceMish	self
mish_backward	grad_output	floats	floats	f16 f32	8	jit	aclnnMishBackward	gradOutput
mish_backward	self	floats	floats	f16 f32	8	jit	aclnnMishBackward	self
mm.default	mat2	floats	f16 f32	f16 f32	2	jit	aclnnMm	matB
mm.default	self	floats	f16 f32	f16 f32	2	jit	aclnnMm	matA
mm.dtype	mat2	floats	f16 f32	f16 f32	2		aclnnMm	matB
mm.dtype	self	floats	f16 f32	f16 f32	2		aclnnMm	matA
mm.dtype_out	mat2	floats	f16 f32	f16 f32	2		aclnnMm	matB
mm.dtype_out	self	floats	f16 f32	f16 f32	2		aclnnMm	matA
mm.out	mat2	floats	f16 f32	f16 f32	2	jit	aclnnMm	matB
mm.out	self	floats	f16 f32	f16 f32	2	jit	aclnnMm	matA
mse_loss	target	?	?	?	8	jit	aclnnMseLoss	target
mse_loss.default	self+target	floats	floats	floats	8	jit	aclnnMseLoss	self
mse_loss.out	self	?	?	?	8	jit	aclnnMseLoss	self
mse_loss_backward	grad_output	?	?	?	8	jit	aclnnMseLossBackward	gradOutput
mse_loss_backward	self	floats	floats	f16 f32	8	jit	aclnnMseLossBackward	self
mse_loss_backward	target	?	?	?	8	jit	aclnnMseLossBackward	target
mul	other	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnMul	other
mul.Scalar	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex		jit	aclnnMuls	self
mul.Tensor	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex		jit	aclnnMul	self
mul.out	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex		jit	aclnnMul	self
mul_	other	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex		jit	aclnnInplaceMul	other
mul_.Scalar	self	floats f64 ints bool complex	floats f64 ints bool complex	floats f64 ints bool complex		jit	aclnnInplaceMuls	selfRef
mul_.Tensor	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex		jit	aclnnInplaceMul	selfRef
multilabel_margin_loss.out	self	floats	f16 f32	floats	2	jit	aclnnMultilabelMarginLoss	self
multilabel_margin_loss.out	target	i32 i64	i32 i64	i32 i64		jit	aclnnMultilabelMarginLoss	target
multilabel_margin_loss_forward	self	floats	f16 f32	floats	2	jit	aclnnMultilabelMarginLoss	self
multilabel_margin_loss_forward	target	i32 i64	i32 i64	i32 i64		jit	aclnnMultilabelMarginLoss	target
multinomial	self	floats f64	f16 f32 f64	f16 f32 f64	2	jit	aclnnMultinomial	self
mv	self	floats	f16 f32	f16 f32	2	jit	aclnnMv	matA
mv	vec	floats	f16 f32	f16 f32	1	jit	aclnnMv	matB
nan_to_num	self	floats ints bool	?	?	8	jit	aclnnNanToNum	self
nan_to_num_	self	floats ints bool	?	?	8	jit	aclnnInplaceNanToNum	self
nanmean.out	dtype	floats f64 ints bool complex	?	?			aclnnReduceNansum	
nanmean.out	self	floats	?	?	8		aclnnReduceNansum	self
nanmedian.default	self	floats ints	f16 f32 ints	f16 f32 ints	8	jit	aclnnNanMedian	self
nanmedian.dim	self	floats ints	f16 f32 ints	f16 f32 ints	8	jit	aclnnNanMedianDim	self
nanmedian.dim_values	self	?	?	?				
nansum	self	floats ints bool	?	?	8		aclnnReduceNansum	self
nansum.default	dtype	floats ints bool	?	?			aclnnReduceNansum	out
nansum.out	dtype	floats f64 ints bool complex	?	?			aclnnReduceNansum	
native_batch_norm	bias	floats	f16 f32	f16 f32	1	jit	aclnnBatchNorm	bias
native_batch_norm	input	floats	f16 f32	f16 f32	8	jit	aclnnBatchNorm	input
native_batch_norm	running_mean	floats	f16 f32	f16 f32	1	jit	aclnnBatchNorm	runningMean
native_batch_norm	running_var	floats	f16 f32	f16 f32	1	jit	aclnnBatchNorm	runningVar
native_batch_norm	weight	floats	f16 f32	f16 f32	1	jit	aclnnBatchNorm	weight
native_batch_norm_backward	grad_out	floats	f16 f32	f16 f32	8	jit	aclnnBatchNormBackward	gradOut
native_batch_norm_backward	input	floats	f16 f32	f16 f32	8	jit	aclnnBatchNormBackward	input
native_batch_norm_backward	running_mean	floats	f16 f32	f16 f32	1	jit	aclnnBatchNormBackward	runningMean
native_batch_norm_backward	running_var	floats	f16 f32	f16 f32	1	jit	aclnnBatchNormBackward	runningVar
native_batch_norm_backward	save_invstd	floats	f16 f32	f16 f32		jit	aclnnBatchNormBackward	saveInvstd
native_batch_norm_backward	save_mean	floats	f16 f32	f16 f32		jit	aclnnBatchNormBackward	saveMean
native_batch_norm_backward	weight	floats	f16 f32	f16 f32	1	jit	aclnnBatchNormBackward	weight
native_group_norm	bias	?	?	?	1	jit	aclnnGroupNorm	beta
native_group_norm	input	floats	floats	floats	8	jit	aclnnGroupNorm	self
native_group_norm	weight	?	?	?	1	jit	aclnnGroupNorm	gamma
native_group_norm_backward	grad_out	floats	f16 f32	f16 f32	8	jit	aclnnGroupNormBackward	gradOut
native_layer_norm	input	floats	floats	floats	8	jit	aclnnLayerNorm	input
native_layer_norm_backward	grad_out	floats	floats	floats	8	jit	aclnnLayerNormBackward	gradOut
native_layer_norm_backward	input	floats	floats	floats	8	jit	aclnnLayerNormBackward	input
native_layer_norm_backward	mean	floats	floats	floats		jit	aclnnLayerNormBackward	mean
native_layer_norm_backward	rstd	floats	floats	floats		jit	aclnnLayerNormBackward	rstd
ne	other	floats f64 ints bool complex	f16 f32 f64 ints bool complex	floats f64 ints bool complex	8	jit	aclnnNeTensor	other
ne.Scalar	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnNeScalar	self
ne.Scalar_out	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnNeScalar	self
ne.Tensor	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	floats f64 ints bool complex	8	jit	aclnnNeTensor	self
ne.Tensor_out	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	floats f64 ints bool complex	8	jit	aclnnNeTensor	self
ne_	other	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplaceNeTensor	other
ne_.Scalar	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplaceNeScalar	self
ne_.Tensor	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplaceNeTensor	self
neg	self	floats f64 i8 i32 i64 complex	f16 f32 f64 i8 i32 i64 complex	f16 f32 f64 i8 i32 i64 complex	8	jit	aclnnNeg	self
neg_	self	floats f64 i8 i32 i64 complex	f16 f32 f64 i8 i32 i64 complex	f16 f32 f64 i8 i32 i64 complex	8	jit	aclnnNeg	self
nll_loss2d_backward	self	floats	f16 f32	floats	4	jit	aclnnNLLLoss2dBackward	self
nll_loss2d_backward	target	u8 i32 i64	u8 i32 i64	u8 i32 i64	3	jit	aclnnNLLLoss2dBackward	target
nll_loss2d_forward	self	floats	floats	floats	4	jit	aclnnNLLLoss2d	self
nll_loss2d_forward	target	u8 i32 i64	u8 i32 i64	u8 i32 i64	3	jit	aclnnNLLLoss2d	target
nll_loss_backward	grad_output	?	?	?	1	jit	aclnnNLLLossBackward	gradOutput
nll_loss_backward	self	floats	f16 f32	floats	2	jit	aclnnNLLLossBackward	self
nll_loss_backward	target	u8 i32 i64	u8 i32 i64	u8 i32 i64	1	jit	aclnnNLLLossBackward	target
nll_loss_backward	weight	?	?	?	1	jit	aclnnNLLLossBackward	weight
nll_loss_forward	self	floats	floats	floats	2	jit	aclnnNLLLoss	self
nll_loss_forward	target	u8 i32 i64	u8 i32 i64	u8 i32 i64	1	jit	aclnnNLLLoss	target
nll_loss_forward	weight	?	?	?	1	jit	aclnnNLLLoss	weight
nonzero	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnNonzero	self
normal.Tensor_Tensor	std	floats f64 ints bool	floats f64 ints bool	floats f64 ints bool		jit	aclnnNormalTensorTensor	std
normal.Tensor_Tensor_out	std	floats f64 ints bool	floats f64 ints bool	floats f64 ints bool		jit	aclnnNormalTensorTensor	std
normal.float_Tensor	std	floats f64 ints bool	floats f64 ints bool	floats f64 ints bool		jit	aclnnNormalFloatTensor	std
normal.float_Tensor_out	std	floats f64 ints bool	floats f64 ints bool	floats f64 ints bool		jit	aclnnNormalFloatTensor	std
normal_	self	floats f64 ints bool	f16 f32 f64 ints bool	floats f64 ints bool	8	jit	aclnnInplaceNormal	self
ones	dtype	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool		jit	aclnnInplaceOne	self
ones	out	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool		jit	aclnnInplaceOne	self
polar	abs	f32	f32	f32	8	jit	aclnnPolar	input
polar	angle	f32	f32	f32	8	jit	aclnnPolar	angle
pow.Scalar	exponent	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnPowScalarTensor	exponent
pow.Scalar_out	exponent	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnPowScalarTensor	exponent
pow.Tensor_Scalar	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnPowTensorScalar	self
pow.Tensor_Scalar_out	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnPowTensorScalar	self
pow.Tensor_Tensor	exponent	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnPowTensorTensor	exponent
pow.Tensor_Tensor	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnPowTensorTensor	self
pow.Tensor_Tensor_out	exponent	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnPowTensorTensor	exponent
pow.Tensor_Tensor_out	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnPowTensorTensor	self
pow_	exponent	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplacePowTensorTensor	exponent
pow_.Scalar	self	floats f64 ints bool complex	floats f64 ints bool complex	floats f64 ints bool complex	8	jit	aclnnInplacePowTensorScalar	self
pow_.Tensor	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplacePowTensorTensor	self
prod.default	dtype	floats f64 ints bool complex	?	?		jit	aclnnProd	out
prod.default	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnProd	self
prod.dim_int	dtype	floats f64 ints bool complex	?	?		jit	aclnnProdDim	out
prod.dim_int	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnProdDim	self
prod.int_out	dtype	?	?	?				
prod.int_out	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnProdDim	self
put_	index	i32 i64	i32 i64	i32 i64	8	jit	aclnnInplacePut	index
put_	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplacePut	self
random_.default	self	floats f64 ints bool	floats f64 ints bool	floats f64 ints bool	8	jit	aclnnInplaceRandom	selfRef
random_.from	self	floats f64 ints bool	floats f64 ints bool	floats f64 ints bool	8	jit	aclnnInplaceRandom	selfRef
random_.to	self	floats f64 ints bool complex	?	?	8	jit	aclnnInplaceRandom	selfRef
randperm	dtype	floats f64 ints	f16 f32 f64 ints	f16 f32 f64 ints		jit	aclnnRandperm	out
randperm	out	floats f64 ints	f16 f32 f64 ints	f16 f32 f64 ints		jit	aclnnRandperm	out
range	dtype	floats f64 i32 i64	f16 f32 f64 i32 i64	f16 f32 f64 i32 i64		jit	aclnnRange	out
range	out	floats f64 i32 i64	f16 f32 f64 i32 i64	f16 f32 f64 i32 i64		jit	aclnnRange	out
reciprocal	self	floats f64 ints bool complex	floats f64 ints bool complex	floats f64 ints bool complex	8	jit	aclnnReciprocal	self
reciprocal_	self	floats f64 complex	floats f64 complex	floats f64 complex	8	jit	aclnnInplaceReciprocal	selfRef
reflection_pad1d	self	floats f64 ints bool complex	f16 f32 f64 ints bool	f16 f32 f64 ints bool	3	jit	aclnnReflectionPad1d	self
reflection_pad1d_backward	grad_output	floats f64 complex	floats f64 complex	floats f64 complex		jit	aclnnReflectionPad1dBackward	gradOutput
reflection_pad1d_backward	self	floats f64 complex	floats f64 complex	floats f64 complex	3	jit	aclnnReflectionPad1dBackward	self
reflection_pad2d	self	floats f64 ints bool complex	f16 f32 f64 ints bool	f16 f32 f64 ints bool	4	jit	aclnnReflectionPad2d	self
reflection_pad2d_backward	grad_output	floats f64 complex	floats f64 complex	floats f64 complex		jit	aclnnReflectionPad2dBackward	gradOutput
reflection_pad2d_backward	self	floats f64 complex	floats f64 complex	floats f64 complex	4	jit	aclnnReflectionPad2dBackward	self
reflection_pad3d	self	floats f64 ints bool complex	f16 f32 f64 ints bool	f16 f32 f64 ints bool	5	jit	aclnnReflectionPad3d	self
reflection_pad3d_backward	grad_output	floats f64 complex	floats f64 complex	floats f64 complex			aclnnReflectionPad3dBackward	gradOutput
reflection_pad3d_backward	self	floats f64 complex	floats f64 complex	floats f64 complex	5		aclnnReflectionPad3dBackward	self
relu	self	floats i8 u8 i32 i64	f16 f32 i8 u8 i32 i64	f16 f32 i8 u8 i32 i64	8	jit	aclnnRelu	self
relu_	self	floats i8 u8 i32 i64	f16 f32 i8 u8 i32 i64	f16 f32 i8 u8 i32 i64	8	jit	aclnnInplaceRelu	selfRef
remainder.Scalar	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnRemainderTensorScalar	self
remainder.Scalar_Tensor	other	floats f64 ints bool	floats f64 ints bool	floats f64 ints bool	8	jit	aclnnRemainderScalarTensor	other
remainder.Scalar_out	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnRemainderTensorScalar	self
remainder.Tensor	other	?	?	?	8	jit	aclnnRemainderTensorTensor	other
remainder.Tensor	self+other	floats f64 i16 i32 i64	f16 f32 f64 i32 i64	f16 f32 f64 i32 i64	8	jit	aclnnRemainderTensorTensor	self
remainder.Tensor_out	other	?	?	?	8	jit	aclnnRemainderTensorTensor	other
remainder.Tensor_out	self+other	floats f64 i16 i32 i64	f16 f32 f64 i32 i64	f16 f32 f64 i32 i64	8	jit	aclnnRemainderTensorTensor	self
remainder_	other	?	?	?	8	jit	aclnnInplaceRemainderTensorTensor	other
remainder_.Scalar	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnInplaceRemainderTensorScalar	selfRef
remainder_.Tensor	self+other	floats f64 i32 i64	f16 f32 f64 i32 i64	f16 f32 f64 i32 i64	8	jit	aclnnInplaceRemainderTensorTensor	selfRef
renorm	self	floats	floats	f16 f32	8	jit	aclnnRenorm	self
renorm_	self	floats	floats	f16 f32	8	jit	aclnnInplaceRenorm	self
repeat	self	floats f64 ints bool complex	?	?	8	jit	aclnnRepeat	self
repeat_interleave.Tensor	repeats	f16 f32 i16 i32 i64 bool	i32 i64	i32 i64	1	jit	aclnnRepeatInterleaveTensor	repeats
repeat_interleave.self_Tensor	repeats	i32 i64	i32 i64	i32 i64	1	jit	aclnnRepeatInterleave	repeats
repeat_interleave.self_Tensor	self	floats ints bool	f16 f32 ints bool	f16 f32 ints bool	8	jit	aclnnRepeatInterleave	self
repeat_interleave.self_int	self	floats ints bool	f16 f32 ints bool	f16 f32 ints bool	8	jit	aclnnRepeatInterleaveInt	self
replication_pad1d	self	floats f64 ints complex	floats f64 ints complex	floats f64 ints complex	3	jit	aclnnReplicationPad1d	self	bool
replication_pad1d_backward	grad_output	floats f64 complex	floats f64 complex	floats f64 complex		jit	aclnnReplicationPad1dBackward	gradOutput
replication_pad1d_backward	self	floats f64 complex	floats f64 complex	floats f64 complex	3	jit	aclnnReplicationPad1dBackward	self
replication_pad2d	self	floats f64 ints complex	floats f64 ints complex	floats f64 ints complex	4	jit	aclnnReplicationPad2d	self	bool
replication_pad2d_backward	grad_output	floats f64 complex	floats f64 complex	floats f64 complex		jit	aclnnReplicationPad2dBackward	gradOutput
replication_pad2d_backward	self	floats f64 complex	floats f64 complex	floats f64 complex	4	jit	aclnnReplicationPad2dBackward	self
replication_pad3d	self	floats f64 ints complex	floats f64 ints complex	floats f64 ints complex	5		aclnnReplicationPad3d	self	bool
replication_pad3d_backward	grad_output	floats f64 complex	floats f64 complex	floats f64 complex			aclnnReplicationPad3dBackward	gradOutput
replication_pad3d_backward	self	floats f64 complex	floats f64 complex	floats f64 complex	5		aclnnReplicationPad3dBackward	self
roll	self	floats ints bool	floats ints bool	floats ints bool	8	jit	aclnnRoll	x	c64
round.decimals	self	floats f64 i32 i64	floats f64 i32 i64	f16 f32 f64 i32 i64	8	jit	aclnnRoundDecimals	self
round.decimals_out	self	floats f64 i32 i64	floats f64 i32 i64	f16 f32 f64 i32 i64	8	jit	aclnnRoundDecimals	self
round.default	self	floats f64 ints	floats f64 ints	f16 f32 f64 ints		jit	aclnnRound	self
round.out	self	floats f64 ints	floats f64 ints	f16 f32 f64 ints		jit	aclnnRound	self
round_.decimals	self	floats f64 i32 i64	floats f64 i32 i64	f16 f32 f64 i32 i64	8	jit	aclnnInplaceRoundDecimals	self
round_.default	self	floats f64 ints	floats f64 ints	f16 f32 f64 ints		jit	aclnnRound	self
rrelu_with_noise	noise	floats	f16 f32	f16 f32		jit	aclnnRReluWithNoise	noise
rrelu_with_noise	self	floats	f16 f32	f16 f32		jit	aclnnRReluWithNoise	self
rrelu_with_noise_	noise	floats	f16 f32	f16 f32		jit	aclnnInplaceRReluWithNoise	noise
rrelu_with_noise_	self	floats	f16 f32	f16 f32		jit	aclnnInplaceRReluWithNoise	self
rsqrt	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnRsqrt	self
rsqrt_	self	floats f64 complex	f16 f32 f64 complex	f16 f32 f64 complex	8	jit	aclnnInplaceRsqrt	selfRef
rsub	other	floats f64 ints complex	f16 f32 f64 ints complex	f16 f32 f64 ints complex	8	jit	aclnnRsub	other
rsub.Scalar	self	floats f64 ints complex	f16 f32 f64 ints complex	f16 f32 f64 ints complex	8	jit	aclnnRsubs	self
rsub.Tensor	self	floats f64 ints complex	f16 f32 f64 ints complex	f16 f32 f64 ints complex	8	jit	aclnnRsub	self
scatter.reduce_out	self	?	?	?				
scatter.reduce_out	src	?	?	?				
scatter.src	self	floats f64 ints bool complex	?	?		jit	aclnnScatter	self
scatter.src	src	floats f64 ints bool complex	?	?		jit	aclnnScatter	src
scatter.src_out	self	floats f64 ints bool complex	?	?		jit	aclnnScatter	self
scatter.src_out	src	floats f64 ints bool complex	?	?		jit	aclnnScatter	src
scatter.value	self	floats f64 ints bool complex	?	?		jit	aclnnScatterValue	self
scatter.value_out	self	floats f64 ints bool complex	?	?		jit	aclnnScatterValue	self
scatter.value_reduce_out	self	?	?	?				
scatter_.reduce	self	?	?	?				
scatter_.reduce	src	?	?	?				
scatter_.src	self	floats f64 ints bool complex	?	?		jit	aclnnInplaceScatter	selfRef
scatter_.src	src	floats f64 ints bool complex	?	?		jit	aclnnInplaceScatter	src
scatter_.value	self	floats f64 ints bool complex	?	?		jit	aclnnInplaceScatterValue	selfRef
scatter_.value_reduce	self	?	?	?				
scatter_add.default	self	floats f64 ints bool complex	?	?		jit	aclnnScatterAdd	self
scatter_add.default	src	floats f64 ints bool complex	?	?		jit	aclnnScatterAdd	src
scatter_add.out	self	?	?	?				
scatter_add.out	src	?	?	?				
scatter_add_	self	floats f64 ints bool complex	?	?		jit	aclnnScatterAdd	self
scatter_add_	src	floats f64 ints bool complex	?	?		jit	aclnnScatterAdd	src
scatter_reduce	src	floats f64 ints bool complex	?	?			aclnnScatterReduce	src
scatter_reduce.two	self	floats f64 ints bool complex	?	?			aclnnScatterReduce	self
scatter_reduce.two_out	self	floats f64 ints bool complex	floats f64 ints bool complex	floats f64 ints bool complex		jit	aclnnScatterReduce	self
scatter_reduce_	self	floats f64 ints bool complex	?	?			aclnnInplaceScatterReduce	selfRef
scatter_reduce_	src	floats f64 ints bool complex	?	?			aclnnInplaceScatterReduce	src
searchsorted	self	f16 f32 f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	8	jit	aclnnSearchSorted	self
searchsorted.Scalar	sorted_sequence	f16 f32 f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	8	jit	aclnnSearchSorteds	sortedSequence
searchsorted.Scalar	sorter	i64	i64	i64		jit	aclnnSearchSorteds	sorter
searchsorted.Scalar_out	sorted_sequence	?	?	?				
searchsorted.Scalar_out	sorter	?	?	?				
searchsorted.Tensor	sorted_sequence	f16 f32 f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	8	jit	aclnnSearchSorted	sortedSequence
searchsorted.Tensor	sorter	i64	i64	i64		jit	aclnnSearchSorted	sorter
searchsorted.Tensor_out	sorted_sequence	f16 f32 f64 ints	f16 f32 f64 ints	f16 f32 f64 ints	8	jit	aclnnSearchSorted	sortedSequence
searchsorted.Tensor_out	sorter	i64	i64	i64		jit	aclnnSearchSorted	sorter
sgn	self	floats f64 i32 i64 bool complex	floats f64 ints bool complex	f16 f32 f64 i32 i64 bool complex		jit	aclnnSign	self
sgn_	self	floats f64 i32 i64 bool complex	floats f64 ints bool complex	f16 f32 f64 i32 i64 bool complex		jit	aclnnSign	self
sigmoid	self	floats f64 ints bool complex	floats f64 ints bool complex	floats f64 ints bool complex	8	jit	aclnnSigmoid	self
sigmoid_	self	floats f64 complex	f16 f32 f64 complex	f16 f32 f64 complex	8	jit	aclnnInplaceSigmoid	selfRef
sigmoid_backward	grad_output	floats f64 complex	f16 f32 f64 complex	f16 f32 f64 complex	8	jit	aclnnSigmoidBackward	gradOutput
sigmoid_backward	output	floats f64 complex	floats f64 complex	floats f64 complex	8	jit	aclnnSigmoidBackward	output
sign	self	floats f64 i8 i32 i64 bool complex	floats f64 ints bool complex	f16 f32 f64 i32 i64 bool complex		jit	aclnnSign	self
sign_	self	floats f64 i8 i32 i64 bool complex	floats f64 ints bool complex	f16 f32 f64 i32 i64 bool complex		jit	aclnnSign	self
signbit	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnSignbit	self
silu	self	floats	f16 f32	f16 f32		jit	aclnnSilu	self
silu_	self	floats	f16 f32	f16 f32		jit	aclnnSilu	self
silu_backward	grad_output	floats	f16 f32	f16 f32	8	jit	aclnnSiluBackward	gradOutput
silu_backward	self	floats	f16 f32	f16 f32	8	jit	aclnnSiluBackward	self
sin	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnSin	self
sin_	self	floats f64 complex	f16 f32 f64 complex	f16 f32 f64 complex	8	jit	aclnnInplaceSin	selfRef
sinc	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnSinc	self
sinc_	self	floats f64	f16 f32 f64	f16 f32 f64	8	jit	aclnnInplaceSinc	self
sinh	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnSinh	self
sinh_	self	floats f64 complex	f16 f32 f64 complex	f16 f32 f64 complex	8	jit	aclnnInplaceSinh	selfRef
slogdet.default	self	f32 f64 complex	f32 f64 complex	f32 f64 complex		jit	aclnnSlogdet	self
slogdet.out	self	?	?	?				
smooth_l1_loss	self	floats	floats	floats	8	jit	aclnnSmoothL1Loss	self
smooth_l1_loss	target	floats	floats	floats	8	jit	aclnnSmoothL1Loss	target
smooth_l1_loss_backward	grad_output	floats	floats	floats		jit	aclnnSmoothL1LossBackward	gradOut
smooth_l1_loss_backward	self	floats	floats	floats		jit	aclnnSmoothL1LossBackward	self
smooth_l1_loss_backward	target	floats	floats	floats		jit	aclnnSmoothL1LossBackward	target
soft_margin_loss	self	?	?	?	8	jit	aclnnSoftMarginLoss	self
soft_margin_loss	target	?	?	?	8	jit	aclnnSoftMarginLoss	target
soft_margin_loss_backward	grad_output	floats	f16 f32	floats	8	jit	aclnnSoftMarginLossBackward	gradOutput
soft_margin_loss_backward	self	floats	f16 f32	floats	8	jit	aclnnSoftMarginLossBackward	self
soft_margin_loss_backward	target	floats	f16 f32	floats	8	jit	aclnnSoftMarginLossBackward	target
softplus	self	floats	f16 f32	f16 f32	8	jit	aclnnSoftplus	self
softplus_backward	grad_output	floats f64	f16 f32 f64	f16 f32 f64	8	jit	aclnnSoftplusBackward	gradOutput
softplus_backward	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnSoftplusBackward	self
softshrink	self	floats	f16 f32	f16 f32	8	jit	aclnnSoftshrink	self
softshrink_backward	grad_output	floats	f16 f32	f16 f32	8	jit	aclnnSoftshrinkBackward	gradOutput
softshrink_backward	self	floats	f16 f32	f16 f32	8	jit	aclnnSoftshrinkBackward	self
sort.default	self	floats ints bool	floats ints bool	floats ints bool		jit	aclnnSort	self
sort.stable	self	floats ints bool	floats ints bool	floats ints bool			aclnnSort	self
sort.values	self	floats ints bool	floats ints bool	floats ints bool		jit	aclnnSort	self
sort.values_stable	self	floats ints bool	floats ints bool	floats ints bool			aclnnSort	self
split_with_sizes_copy.out	self	floats f64 ints bool complex	?	?			aclnnSplitWithSize	self
sqrt	self	floats f64 ints bool complex	floats f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnSqrt	self
sqrt_	self	floats f64 complex	f16 f32 f64 complex	f16 f32 f64 complex	8	jit	aclnnInplaceSqrt	selfRef
stack	tensors	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnStack	tensors
stft.default	self	?	?	?	2		aclStft	
sub	other	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnSub	other
sub.Scalar	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnSubs	self
sub.Tensor	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnSub	self
sub.out	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnSub	self
sub_	other	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplaceSub	other
sub_.Scalar	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplaceSubs	self
sub_.Tensor	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnInplaceSub	self
sum	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnReduceSum	self
sum.IntList_out	dtype	?	?	?				
sum.default	dtype	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex		jit	aclnnReduceSum	out
sum.dim_IntList	dtype	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex		jit	aclnnReduceSum	out
take	index	i32 i64	i32 i64	i32 i64	8	jit	aclnnTake	index
take	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex		jit	aclnnTake	self
tan	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnTan	self
tan_	self	floats f64 complex	f16 f32 f64 complex	f16 f32 f64 complex	8	jit	aclnnInplaceTan	self
tanh	self	floats ints bool	f16 f32 ints bool	f16 f32 ints bool	8	jit	aclnnTanh	self
tanh_	self	floats	f16 f32	f16 f32	8	jit	aclnnInplaceTanh	selfRef
tanh_backward	grad_output	floats f64	f16 f32 f64	f16 f32 f64	8	jit	aclnnTanhBackward	gradOutput
tanh_backward	output	floats f64	f16 f32 f64	f16 f32 f64	8	jit	aclnnTanhBackward	output
threshold	self	floats ints	f16 f32 ints	f16 f32 ints	8	jit	aclnnThreshold	self
threshold_	self	floats ints	f16 f32 ints	f16 f32 ints	8	jit	aclnnInplaceThreshold	self
threshold_backward.default	grad_output	floats i8 u8 i32	f16 f32 i8 u8 i32	f16 f32 i8 u8 i32	8	jit	aclnnThresholdBackward	gradOutput	i64
threshold_backward.default	self	floats i8 u8 i32	f16 f32 i8 u8 i32	f16 f32 i8 u8 i32	8	jit	aclnnThresholdBackward	self	i64
threshold_backward.grad_input	grad_output	?	?	?				
threshold_backward.grad_input	self	?	?	?				
topk	self	floats f64 ints	floats f64 ints	floats f64 ints	8	jit	aclnnTopk	self
trace	self	floats f64 ints bool complex	floats f64 ints bool complex	floats f64 ints bool complex	2	jit	aclnnTrace	self
triangular_solve	A	f32 f64 complex	f32 f64 complex	f32 f64 complex	8	jit	aclnnTriangularSolve	A
triangular_solve	self	f32 f64 complex	f32 f64 complex	f32 f64 complex	8	jit	aclnnTriangularSolve	self
tril	self	floats f64 ints bool c64	f16 f32 f64 ints bool	f16 f32 f64 ints bool c64	8	jit	aclnnTril	self
tril_	self	floats f64 ints bool c64	f16 f32 f64 ints bool	f16 f32 f64 ints bool c64	8	jit	aclnnInplaceTril	self
triu	self	floats f64 ints bool c64	f16 f32 f64 ints bool c64	f16 f32 f64 ints bool c64	8	jit	aclnnTriu	self
triu_	self	floats f64 ints bool c64	f16 f32 f64 ints bool c64	f16 f32 f64 ints bool c64	8	jit	aclnnInplaceTriu	self
trunc	self	floats ints	floats ints	f16 f32 ints		jit	aclnnTrunc	self
trunc_	self	floats ints	floats ints	f16 f32 ints		jit	aclnnTrunc	self
unfold_backward	grad_in	floats	?	?			aclnnUnfoldGrad	gradOut
uniform_	self	floats f64 ints	floats f64 ints	f16 f32 f64 ints	8	jit	aclnnInplaceUniform	self
unique_consecutive	self	floats f64 ints bool complex	f16 f32 f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnUniqueConsecutive	self
unique_dim	self	floats f64 ints bool	f16 f32 f64 ints bool	f16 f32 f64 ints bool	8	jit	aclnnUniqueDim	self
upsample_bicubic2d	self	floats	f16 f32	f16 f32	4	jit	aclnnUpsampleBicubic2d	self
upsample_bicubic2d_backward	grad_output	floats	f16 f32	f16 f32	4	jit	aclnnUpsampleBicubic2dBackward	gradOut
upsample_bilinear2d	self	floats	floats	floats	4	jit	aclnnUpsampleBilinear2d	self
upsample_bilinear2d_backward	grad_output	?	?	?	4	jit	aclnnUpsampleBilinear2dBackwardV2	gradOut
upsample_linear1d	self	floats	floats	floats	3	jit	aclnnUpsampleLinear1d	self
upsample_linear1d_backward.default	grad_output	floats f64 ints bool complex	?	floats f64 ints bool complex	3	jit	aclnnUpsampleLinear1dBackward	gradOut
upsample_linear1d_backward.grad_input	grad_output	?	?	?				
upsample_nearest1d	self	floats f64 u8	floats f64 u8	floats f64 u8	3	jit	aclnnUpsampleNearest1dV2	self
upsample_nearest1d_backward	grad_output	floats f64	floats f64	floats f64	3	jit	aclnnUpsampleNearest1dBackward	gradOut
upsample_nearest2d	self	floats f64 u8	floats f64 u8	floats f64 u8	4	jit	aclnnUpsampleNearest2dV2	self
upsample_nearest2d_backward	grad_output	floats	floats	floats	4	jit	aclnnUpsampleNearest2dBackward	gradOut
upsample_nearest3d	self	floats f64 u8	floats f64 u8	floats f64 u8	5	jit	aclnnUpsampleNearest3d	self
upsample_nearest3d_backward	grad_output	floats f64	floats f64	floats f64	5	jit	aclnnUpsampleNearest3dBackward	gradOut
upsample_trilinear3d	self	floats f64	floats f64	floats f64	5	jit	aclnnUpsampleTrilinear3d	self
upsample_trilinear3d_backward	grad_output	floats f64	floats f64	floats f64	5	jit	aclnnUpsampleTrilinear3dBackward	gradOut
vdot	other	?	?	?	1	jit	aclnnDot	tensor
vdot	self	floats i8 u8 i32	f16 f32 i8 u8 i32	f16 f32 i8 u8 i32	1	jit	aclnnDot	self
where.self	condition	u8 bool	u8 bool	u8 bool	8	jit	aclnnSWhere	condition
where.self	other	floats f64 ints bool complex	floats f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnSWhere	other
where.self	self	floats f64 ints bool complex	floats f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnSWhere	self
where.self_out	condition	u8 bool	u8 bool	u8 bool	8	jit	aclnnSWhere	condition
where.self_out	other	floats f64 ints bool complex	floats f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnSWhere	other
where.self_out	self	floats f64 ints bool complex	floats f64 ints bool complex	f16 f32 f64 ints bool complex	8	jit	aclnnSWhere	self
xlogy.OutScalar_Other	self	floats ints bool	f16 f32 ints bool	f16 f32 ints bool	8	jit	aclnnXLogYScalarOther	self
xlogy.OutScalar_Self	other	floats f64 ints bool	f16 f32 ints bool	f16 f32 ints bool	8	jit	aclnnXLogYScalarSelf	other
xlogy.OutTensor	other	floats ints bool	f16 f32 ints bool	f16 f32 ints bool	8	jit	aclnnXLogYTensor	other
xlogy.OutTensor	self	floats ints bool	f16 f32 ints bool	f16 f32 ints bool	8	jit	aclnnXLogYTensor	self
xlogy.Scalar_Other	self	floats ints bool	f16 f32 ints bool	f16 f32 ints bool	8	jit	aclnnXLogYScalarOther	self
xlogy.Scalar_Self	other	floats f64 ints bool	f16 f32 ints bool	f16 f32 ints bool	8	jit	aclnnXLogYScalarSelf	other
xlogy.Tensor	other	floats ints bool	f16 f32 ints bool	f16 f32 ints bool	8	jit	aclnnXLogYTensor	other
xlogy.Tensor	self	floats ints bool	f16 f32 ints bool	f16 f32 ints bool	8	jit	aclnnXLogYTensor	self
xlogy_	other	floats ints bool	f16 f32 ints bool	f16 f32 ints bool	8	jit	aclnnXLogYTensor	other
xlogy_.Scalar_Other	self	floats ints bool	f16 f32 ints bool	f16 f32 ints bool	8	jit	aclnnInplaceXLogYScalarOther	self
xlogy_.Tensor	self	floats ints bool	f16 f32 ints bool	f16 f32 ints bool	8	jit	aclnnXLogYTensor	self
zero_	self	floats f64 ints bool complex	?	?		jit	aclnnInplaceZero	self
)table"
