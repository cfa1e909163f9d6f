from tests.rules.table import check


def test_resizing():
    check("ResizeBilinear ResizeNearestNeighbor", "[b,h,w,3];=[2*h,2*w] -> [b,2*h,2*w,3]")
    check("ResizeBilinear", "[b,h,w,3];=[0,4] -> !invalid-value")
    check("CropAndResize", "[b,h,w,3];[n,4];[n];=[7,7] -> [n,7,7,3]")
    check("CropAndResize", "[b,h,w,3];[n,5];[n];=[7,7] -> !shape-mismatch `boxes` must be [n, 4]")


def test_decoding():
    check("DecodeJpeg DecodePng", "[] -> [h,w,3]", channels=3)
    check("DecodeImage", "[] -> [*]")
    check("DecodePng", "[] -> !invalid-attr", channels=2)
    check("EncodeJpeg", "[h,w,4] -> !shape-mismatch 1 or 3 channels")


def test_suppression():
    check("NonMaxSuppressionV5", "[n,4];[n];=9;[];[];[] -> [k];[k];=k")
    check("NonMaxSuppressionV4", "[n,4];[n];=9;[];[] -> [9];=k", pad_to_max_output_size=True)


def test_audio():
    check("AudioSpectrogram", "[n,c] -> [c,max(n//160-2,0),257]", window_size=480, stride=160)
    check("AudioSpectrogram", "[n,c] -> !invalid-attr", window_size=480, stride=0)
    check("DecodeWav", "[] -> [n,1];[]", desired_channels=1)
