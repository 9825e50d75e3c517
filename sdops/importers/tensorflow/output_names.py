"""The output names of the ops that have several outputs.

Inside a TensorFlow function, nodes refer to outputs by name and not by number.
"""

_EXAMPLE = (
    "sparse_indices*sparse_types sparse_values*sparse_types sparse_shapes*sparse_types "
    "dense_values*Tdense"
)
# Maps an op to the names of its outputs, in order and separated by spaces. An output that is a list
# is followed by "*" and the attribute that gives its length.
OUTPUT_NAMES = {
    "ApproxTopK": "values indices",
    "BatchSelfAdjointEigV2": "e v",
    "BatchSvd": "s u v",
    "BlockLSTM": "i cs f o ci co h",
    "BlockLSTMV2": "i cs f o ci co h",
    "BroadcastGradientArgs": "r0 r1",
    "CTCBeamSearchDecoder": "decoded_indices*top_paths decoded_values*top_paths "
    "decoded_shape*top_paths log_probability",
    "CTCGreedyDecoder": "decoded_indices decoded_values decoded_shape log_probability",
    "CTCLoss": "loss gradient",
    "CTCLossV2": "loss gradient",
    "CombinedNonMaxSuppression": "nmsed_boxes nmsed_scores nmsed_classes valid_detections",
    "CudnnRNN": "output output_h output_c reserve_space",
    "CudnnRNNParamsToCanonical": "weights*num_params biases*num_params",
    "CudnnRNNParamsToCanonicalV2": "weights*num_params_weights biases*num_params_biases",
    "CudnnRNNV2": "output output_h output_c reserve_space host_reserved",
    "CudnnRNNV3": "output output_h output_c reserve_space host_reserved",
    "Eig": "e v",
    "FractionalAvgPool": "output row_pooling_sequence col_pooling_sequence",
    "FractionalMaxPool": "output row_pooling_sequence col_pooling_sequence",
    "FusedBatchNorm": "y batch_mean batch_variance reserve_space_1 reserve_space_2",
    "FusedBatchNormGrad": "x_backprop scale_backprop offset_backprop reserve_space_3 "
    "reserve_space_4",
    "FusedBatchNormGradV2": "x_backprop scale_backprop offset_backprop reserve_space_3 "
    "reserve_space_4",
    "FusedBatchNormGradV3": "x_backprop scale_backprop offset_backprop reserve_space_4 "
    "reserve_space_5",
    "FusedBatchNormV2": "y batch_mean batch_variance reserve_space_1 reserve_space_2",
    "FusedBatchNormV3": "y batch_mean batch_variance reserve_space_1 reserve_space_2 "
    "reserve_space_3",
    "GRUBlockCell": "r u c h",
    "LSTMBlockCell": "i cs f o ci co h",
    "ListDiff": "out idx",
    "LogMatrixDeterminant": "sign log_abs_determinant",
    "LookupTableExport": "keys values",
    "LookupTableExportV2": "keys values",
    "Lu": "lu p",
    "MaxPoolWithArgmax": "output argmax",
    "Merge": "output value_index",
    "NonMaxSuppressionV4": "selected_indices valid_outputs",
    "NonMaxSuppressionV5": "selected_indices selected_scores valid_outputs",
    "ParseExample": _EXAMPLE,
    "ParseExampleV2": f"{_EXAMPLE} ragged_values*ragged_value_types "
    "ragged_row_splits*ragged_split_types",
    "ParseSingleExample": _EXAMPLE,
    "Qr": "q r",
    "RaggedCross": "output_values output_row_splits",
    "RaggedGather": "output_nested_splits*OUTPUT_RAGGED_RANK output_dense_values",
    "RaggedRange": "rt_nested_splits rt_dense_values",
    "RaggedTensorToSparse": "sparse_indices sparse_values sparse_dense_shape",
    "RefMerge": "output value_index",
    "RefSwitch": "output_false output_true",
    "SelfAdjointEigV2": "e v",
    "SoftmaxCrossEntropyWithLogits": "loss backprop",
    "SparseCross": "output_indices output_values output_shape",
    "SparseCrossV2": "output_indices output_values output_shape",
    "SparseFillEmptyRows": "output_indices output_values empty_row_indicator reverse_index_map",
    "SparseReorder": "output_indices output_values",
    "SparseReshape": "output_indices output_shape",
    "SparseSlice": "output_indices output_values output_shape",
    "SparseSoftmaxCrossEntropyWithLogits": "loss backprop",
    "StatelessRandomGetKeyCounter": "key counter",
    "StatelessRandomGetKeyCounterAlg": "key counter alg",
    "StringNGrams": "ngrams ngrams_splits",
    "StringSplit": "indices values shape",
    "StringSplitV2": "indices values shape",
    "Svd": "s u v",
    "Switch": "output_false output_true",
    "TensorArrayConcat": "value lengths",
    "TensorArrayConcatV2": "value lengths",
    "TensorArrayConcatV3": "value lengths",
    "TensorArrayV3": "handle flow",
    "TensorListConcat": "tensor lengths",
    "TensorListConcatV2": "tensor lengths",
    "TensorListPopBack": "output_handle tensor",
    "TopK": "values indices",
    "TopKV2": "values indices",
    "UnicodeDecode": "row_splits char_values",
    "UnicodeDecodeWithOffsets": "row_splits char_values char_to_byte_starts",
    "Unique": "y idx",
    "UniqueV2": "y idx",
    "UniqueWithCounts": "y idx count",
    "UniqueWithCountsV2": "y idx count",
}
