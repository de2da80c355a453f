"""FFmpeg, through PyAV: opening local files only, and decoding as a player does."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from turbgen.errors import TurbgenError

_MAX_FRAME_PIXELS = 2**26
_CONTAINERS = "mov,matroska,avi,mpeg,mpegts,asf,flv,ogg,mxf,gif,apng,nut,ivf,dv,rm,wtv,gxf,nsv,swf"
_BARE_STREAMS = "h261,h263,h264,hevc,vvc,m4v,mpegvideo,vc1,obu,av1,dirac,dnxhd,yuv4mpegpipe"
_FROM_CAMERAS = "mjpeg,mpjpeg,dhav,cine,ser"
_WITH_ALPHA = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
"""FFmpeg's own decoders pass over a WebM's transparency."""
# FFmpeg goes by content, and would follow a playlist called clip.mp4 to other files and hosts.
_LOCAL_ONLY = {
    "protocol_whitelist": "file",
    "format_whitelist": f"{_CONTAINERS},{_BARE_STREAMS},{_FROM_CAMERAS}",
}


def pyav() -> Any:
    try:
        import av
    except ImportError as error:
        raise TurbgenError("Video files need PyAV: pip install 'turbgen[video]'.") from error
    return av


def exact_scaling() -> Any:
    """Without these flags, conversions depend on the processor, and greys take on a tint."""
    how = pyav().video.reformatter.Interpolation
    return how.BILINEAR | how.ACCURATE_RND | how.BITEXACT | how.FULL_CHR_H_INT


@contextmanager
def opened(path: Path) -> Iterator[tuple[Any, Any]]:
    """PyAV's container, and its first stream of moving pictures."""
    av = pyav()
    failure = av.FFmpegError  # A reader may be closed as Python exits, when the module is empty.
    if not path.is_file():
        raise TurbgenError(f"{path} is not a file.")
    try:
        with av.open(
            f"file:{path.absolute()}", container_options=_LOCAL_ONLY, metadata_errors="replace"
        ) as container:
            cover = av.stream.Disposition.attached_pic
            stream = next((s for s in container.streams.video if not s.disposition & cover), None)
            if stream is None or stream.codec_context is None:
                raise TurbgenError(f"{path} holds no video that can be read.")
            _check_size(path, stream)
            yield container, stream
    except failure as error:
        raise TurbgenError(
            f"{path} is truncated, damaged or not a video ({error.strerror})."
        ) from error


def decoded(path: Path, container: Any, stream: Any, alpha: bool = False) -> Iterator[Any | None]:
    """Each frame in the order of display, and None for each packet that the decoder refuses."""
    failure, decoder = pyav().FFmpegError, stream
    tags = {key.lower(): value for key, value in stream.metadata.items()}
    if alpha and tags.get("alpha_mode") == "1" and (name := _WITH_ALPHA.get(stream.name)):
        decoder = pyav().CodecContext.create(name, "r")
    for packet in container.demux(stream):
        try:
            frames = decoder.decode(packet)
        except MemoryError:
            raise
        except failure:
            yield None
            continue
        for frame in frames:
            _check_size(path, frame)
            yield frame


def is_live(container: Any) -> bool:
    """Whether it is a stream that may be cut or joined anywhere, and so states no length."""
    flags = pyav().format.Flags
    return bool(container.format.flags & (flags.ts_discont.value | flags.no_timestamps.value))


def _check_size(path: Path, picture: Any) -> None:
    if picture.width * picture.height > _MAX_FRAME_PIXELS:
        raise TurbgenError(f"{path} is above the limit of {_MAX_FRAME_PIXELS:,} pixels.")
