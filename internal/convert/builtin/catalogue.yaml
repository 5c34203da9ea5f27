# Any file, such as radar, BUFR or an image: one record that says what it is and where to get it.
formats:
  catalogue:
    type: catalogue
    fields:
      name: {take: file.path}
      sender: {take: message.sender}
      time: {take: file.time, type: time}
      size: {take: file.size, type: int}
      sha256: {take: file.sha256}
      location: {take: file.location}
