# Debian's Chromium, which the portal's tests drive without a screen, and fonts for both of its languages.

install_peer() {
	command -v chromium >/dev/null && [[ $(fc-list :lang=zh-cn) ]] || apt_install chromium fontconfig fonts-inter fonts-noto-cjk
}
