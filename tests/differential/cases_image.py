from tests.differential.harness import case, each

IMAGES = "[b,h,w,c]"
case("ResizeBilinear ResizeBicubic ResizeArea ResizeNearestNeighbor ResizeNearestNeighborGrad", f"{IMAGES};=[y,x]")
FROM_GRADS = {"behind": "the kernel takes batch and channels from the gradient, not the original"}
case("ResizeBilinearGrad ResizeBicubicGrad", f"[b,y,x,c];{IMAGES}", waive=FROM_GRADS)
case("ScaleAndTranslate", f"{IMAGES};=[y,x];[2];[2]")
case("ScaleAndTranslateGrad", f"[b,y,x,c];{IMAGES};[2];[2]", waive=FROM_GRADS)
case("CropAndResize", f"{IMAGES};[n,4];[n]<b;=[y,x]")
case("CropAndResizeGradImage", f"[n,y,x,c];[n,4];[n]<b;={IMAGES}", T="float32")
case("CropAndResizeGradBoxes", f"[n,y,x,c];{IMAGES};[n,4];[n]<b")
case("ExtractGlimpse ExtractGlimpseV2", f"{IMAGES};=[y,x];[b,2]")
case("ImageProjectiveTransformV2", f"{IMAGES};[b,8];=[y,x]", f"{IMAGES};[1,8];=[y,x]", interpolation="NEAREST")
case("ImageProjectiveTransformV3", f"{IMAGES};[b,8];=[y,x];[]", interpolation="NEAREST")
case("RandomCrop", "[h+y,w+x,c];=[y,x]")

case("AdjustContrast", f"{IMAGES};[];[];[]")
case("AdjustContrastv2", f"{IMAGES};[]", "[h,w,c];[]")
case("AdjustHue AdjustSaturation", "[h,w,3];[]")
case("RGBToHSV HSVToRGB", "[3]", "[h,w,3]")
case("DrawBoundingBoxes", "[b,h,w,3];[b,n,4]")
case("DrawBoundingBoxesV2", "[b,h,w,3];[b,n,4];[k,4]")

JPEG, PNG = "EncodeJpeg([h+2,w+2,3])", "EncodePng([h,w,3])"
case("DecodeJpeg DecodePng", JPEG, PNG, channels=each(0, 1))
case("DecodeGif", PNG)
case("DecodeImage", PNG, expand_animations=each(True, False), channels=3)
case("DecodeBmp DecodeWebP DecodeJxl", "[]", channels=each(0, 3), waive={"kernel": "no op writes this format"})
case("DecodeAndCropJpeg", f"{JPEG};=[1,1,h,w]", channels=each(0, 3))
case("ExtractJpegShape", JPEG)
case("EncodeJpeg EncodePng", "[h,w,3]", "[h,w,1]")
case("EncodePng", "[b,h,w,4]")
case("EncodeJpegVariableQuality", "[h,w,3];=90")

case("NonMaxSuppression", "[n,4];[n];=k")
case("NonMaxSuppressionV2", "[n,4];[n];=k;[]")
case("NonMaxSuppressionV3", "[n,4];[n];=k;[];=0.0")
case("NonMaxSuppressionV4", "[n,4];[n];=k;[];=0.0", pad_to_max_output_size=each(False, True))
case("NonMaxSuppressionV5", "[n,4];[n];=k;[];=0.0;[]", pad_to_max_output_size=each(False, True))
case("NonMaxSuppressionWithOverlaps", "[n,n];[n];=k;[];=0.0")
case("CombinedNonMaxSuppression", "[b,n,1,4];[b,n,c];=k;=4*m;[];[]", pad_per_class=each(False, True))
case("CombinedNonMaxSuppression", "[b,n,c,4];[b,n,c];=k+3;=99;[];[]", pad_per_class=True)
case("GenerateBoundingBoxProposals", "[b,h,w,a];[b,h,w,4*a];[b,5];[a,4,1];[];=9;[]", waive={"kernel": "GPU only"})
SAMPLED = "=[h,w,3];[1,1,4]~[0.0,0.0,1.0,1.0]"
case("SampleDistortedBoundingBox", SAMPLED)
case("SampleDistortedBoundingBoxV2", f"{SAMPLED};[]")
case("StatelessSampleDistortedBoundingBox", f"{SAMPLED};[];=[1,2]")

case("EncodeWav", "[n,c];=8000")
case("DecodeWav", "EncodeWav([n,c];=8000)", desired_samples=each(-1, 7), desired_channels=each(-1, 1))
case("AudioSpectrogram", "[3*n,c]", window_size=each(4, 7), stride=each(2, 9))
case("Mfcc", "[c,n,65];=16000", dct_coefficient_count="k")
case("AudioMicrofrontend", "[170*n]", frame_stride=each(1, 2), left_context=1)
